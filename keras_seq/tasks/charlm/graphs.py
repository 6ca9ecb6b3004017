"""A character model on raw strings, as graph code that the predictor and the SavedModel share."""

import tensorflow as tf

from keras_seq._types import Nest, Tensor
from keras_seq.decoding.sampling import Sampler, SamplingOptions
from keras_seq.embeddings.normalization import normalize_nfc
from keras_seq.export.signatures import Signature, pack_states, unpack_states, with_assertions
from keras_seq.layers.carry import carry_states
from keras_seq.tasks.charlm.alphabet import START, UNKNOWN, Alphabet
from keras_seq.tasks.charlm.model import CharacterModel

MAX_LENGTH, MAX_SAMPLES = 10_000_000, 1024
_CHUNK = 256  # characters read at a time, which bounds the memory of a long text


class TextGraphs:
    def __init__(self, model: CharacterModel, compiled: bool) -> None:
        self._model = model
        self.alphabet = Alphabet(model.characters)
        self._sampler = Sampler(self._sampling_step, compiled)
        self._state_parts = [*model.initial_states(1), tf.zeros((1, model.readout.units))]
        self.state_size = sum(x.shape[-1] for x in self._state_parts)

    def signatures(self) -> dict[str, Signature]:
        integer, real = tf.TensorSpec((), tf.int32), tf.TensorSpec((), tf.float32)
        texts = tf.TensorSpec((None,), tf.string)
        seed = tf.TensorSpec((), tf.int64)
        return {
            "generate": (
                self.generate,
                [tf.TensorSpec((), tf.string), integer, real, integer, real, seed, integer],
            ),
            "score": (self.score, [texts]),
            "initial_state": (self.initial_state, [integer]),
            "step": (self.step, [texts, tf.TensorSpec((None, self.state_size))]),
            "characters": (self.characters, []),
        }

    def generate(
        self,
        prime: Tensor = "",
        length: Tensor = 200,
        temperature: Tensor = 0.8,
        top_k: Tensor = 0,
        top_p: Tensor = 1.0,
        seed: Tensor = -1,
        samples: Tensor = 1,
    ) -> dict[str, Tensor]:
        """`samples` continuations of `prime`. A negative seed draws a new one."""
        valid = [length >= 0, length <= MAX_LENGTH, samples >= 1, samples <= MAX_SAMPLES]
        valid += [temperature >= 0, top_k >= 0, top_p > 0, top_p <= 1]
        limits = (
            f"generate needs length from 0 to {MAX_LENGTH}, samples from 1 to {MAX_SAMPLES}, "
            "temperature and top_k of at least 0, and top_p above 0 and at most 1"
        )
        length, samples = with_assertions((length, samples), limits, *valid)
        prime = tf.concat([[START], self.encode(prime[None])[0][0]], axis=0)
        # Add the clock: an export stores the global seed, and would repeat itself after each load.
        drawn = tf.random.uniform((), 0, 2**62, tf.int64) + tf.cast(tf.timestamp() * 1e6, tf.int64)
        seed = tf.where(seed < 0, drawn, seed)
        states = self._model.initial_states(samples)
        tokens = self._sampler(
            states, prime, length, SamplingOptions(temperature, top_k, top_p), seed
        )
        return {"text": self.alphabet.decode(tokens)}

    def score(self, texts: Tensor) -> dict[str, Tensor]:
        """The natural logarithm of each text's probability."""
        start = self.start(tf.size(texts))
        return {"log_probability": self.read(*self.encode(texts), *start)[0]}

    def initial_state(self, batch_size: Tensor = 1) -> dict[str, Tensor]:
        """The state before any text, and the distribution of a first character."""
        return self._pack(*self.start(batch_size))

    def step(self, texts: Tensor, state: Tensor) -> dict[str, Tensor]:
        """Read a string of any length on each row, and give the next character's distribution."""
        *states, prediction = unpack_states(state, self._state_parts)
        _, states, prediction = self.read(*self.encode(texts), states, prediction)
        return self._pack(states, prediction)

    def step_on_code_points(self, code_points: Tensor, state: Tensor) -> dict[str, Tensor]:
        """`step` and `score` in one, without strings. Padding is -1, and a first state is zeros."""
        is_real = code_points >= 0
        in_order = is_real[:, :-1] | ~is_real[:, 1:]
        rule = "The padding -1 must follow all code points of its row."
        code_points = with_assertions(code_points, rule, in_order)
        is_first = tf.reduce_all(state == 0, axis=1, keepdims=True)
        state = tf.where(is_first, self.initial_state()["state"], state)
        *states, prediction = unpack_states(state, self._state_parts)
        tokens = self.alphabet.lookup_in_graph(tf.maximum(code_points, 0))
        lengths = tf.reduce_sum(tf.cast(is_real, tf.int32), axis=1)
        total, states, prediction = self.read(tokens, lengths, states, prediction)
        return self._pack(states, prediction) | {"log_probability": total}

    def characters(self) -> dict[str, Tensor]:
        """The character of each column of `log_probabilities`. The first is the unknown one."""
        return {"characters": tf.constant(self.alphabet.characters)}

    def encode(self, texts: Tensor) -> tuple[Tensor, Tensor]:
        return self.alphabet.encode(
            normalize_nfc(texts) if self._model.normalize_unicode else texts
        )

    def read(
        self, tokens: Tensor, lengths: Tensor, states: list[Tensor], prediction: Tensor
    ) -> Nest:
        """Read padded rows of tokens from `states`. `prediction` is for the first token.

        Returns each row's log-probability, and the states and the prediction after its last token.
        """

        def loop(start: Tensor, total: Tensor, states: Nest, prediction: Tensor) -> Nest:
            chunk = tokens[:, start : start + _CHUNK]
            mask = tf.sequence_mask(lengths - start, tf.shape(chunk)[1])
            with carry_states(states) as carry:
                logits = self._model(chunk, mask=mask, training=False)
            predictions = tf.concat([prediction[:, None], tf.nn.log_softmax(logits)], axis=1)
            scores = tf.gather(predictions[:, :-1], chunk, batch_dims=2)
            total += tf.reduce_sum(tf.cast(tf.where(mask, scores, 0.0), tf.float64), axis=1)
            last = tf.clip_by_value(lengths - start, 0, _CHUNK)
            return start + _CHUNK, total, carry.after, tf.gather(predictions, last, batch_dims=1)

        first = 0, tf.zeros_like(lengths, tf.float64), states, prediction
        shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None] * x.ndim), first[1:2])
        any_rows = tf.nest.map_structure(lambda x: tf.TensorShape([None, x.shape[-1]]), first[2:])
        return tf.while_loop(
            lambda start, *_: start < tf.shape(tokens)[1],
            loop,
            first,
            shape_invariants=(tf.TensorShape(()), *shapes, *any_rows),
            parallel_iterations=1,
        )[1:]

    def start(self, rows: Tensor) -> tuple[list[Tensor], Tensor]:
        logits, states = self._model.step(tf.fill([rows], START), self._model.initial_states(rows))
        return states, tf.nn.log_softmax(logits)

    def _pack(self, states: list[Tensor], prediction: Tensor) -> dict[str, Tensor]:
        # The prediction is part of the state, so that an empty string leaves its row as it is.
        return {"log_probabilities": prediction, "state": pack_states([*states, prediction])}

    def _sampling_step(self, tokens: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        logits, states = self._model.step(tokens, states)
        return tf.where(tf.range(logits.shape[1]) == UNKNOWN, -float("inf"), logits), states
