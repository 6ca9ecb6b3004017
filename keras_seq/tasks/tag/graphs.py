"""A tagger's traced functions, which its training, its predictor and its export share."""

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.tagged.schemes import OUTSIDE
from keras_seq.decoding.viterbi import decode_greedy, decode_viterbi
from keras_seq.export.inference import InferenceFunction
from keras_seq.export.signatures import pack_states
from keras_seq.layers.carry import carry_states
from keras_seq.losses.crf import BOUNDARY, FORBIDDEN, compute_marginals, crf_loss, mask_scores
from keras_seq.standalone.tag import SHAPE, WORD
from keras_seq.tasks.tag.features import FIRST_FEATURE, Encoder
from keras_seq.tasks.tag.model import PADDING, UNCALIBRATED, TaggerModel
from keras_seq.tasks.tag.tag_set import TagSet
from keras_seq.tasks.tag.tokenizer import tokenize

TOKENS = tf.TensorSpec([None, None], tf.string, "tokens")  # padded with ""
TEXTS = tf.TensorSpec([None], tf.string, "texts")
HAS_LETTER = r"(?s).*[\pL\pN].*"  # or a digit
_OUTSIDE = 1  # the index of O


class Graphs:
    def __init__(self, model: TaggerModel) -> None:
        self._model = model
        self.tag_set = TagSet(model.design.tags, model.design.scheme)  # type: ignore[arg-type]
        self._allowed = self.tag_set.find_allowed_transitions()
        self.encoder = Encoder(model)
        self.tag_tokens = InferenceFunction(self._tag_tokens, [TOKENS])
        self.tokenize = InferenceFunction(lambda x: tokenize(x, self.is_known), [TEXTS])
        if model.causal:
            # The last tag, and then the cells' states.
            self._sizes = [1, *(x for layer in model.recurrent for x in layer.cell.state_size)]
            self.state = tf.TensorSpec([None, sum(self._sizes)], name="state")
            self.step = InferenceFunction(self._step, [TOKENS, self.state])

    def is_known(self, tokens: Tensor) -> Tensor:
        """Whether each token's word has a learned vector."""
        return self.encoder(tokens)[..., WORD] >= FIRST_FEATURE

    def tag_hashes(
        self, ids: Tensor, hashes: Tensor, has_letter: Tensor, state: Tensor = None
    ) -> dict[str, Tensor]:
        """`tag_tokens` and `step` in one, on what `standalone.tag.encode` gives."""
        ids = tf.pad(1 + ids, [[0, 0], [0, 1]])  # padding was -1, and is now 0
        rows = self.encoder.find_rows(hashes[:, :-1], hashes[:, -1])
        rows = tf.gather(tf.pad(rows, [[1, 0], [0, 0]], constant_values=PADDING), ids)
        has_letter = tf.gather(tf.concat([[False], has_letter], axis=0), ids)
        if state is None:
            return self._tag(rows, has_letter)
        tags, outputs = self._continue(rows, has_letter, state)
        return outputs | {"tags": self._write_in_scheme(tags)[:, :-1], "step_tags": outputs["tags"]}

    def compute_loss(
        self, tags: Tensor, scores: Tensor, calibration: Tensor = UNCALIBRATED
    ) -> Tensor:
        """Each sentence's loss, at each of its timesteps."""
        scores, transitions = self._calibrate(scores, tags != BOUNDARY, calibration)
        if self._model.causal:
            logits = _add_transitions(scores, transitions, tags, BOUNDARY)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tags, logits)
            losses = tf.reduce_sum(losses, axis=1)
        else:
            losses = crf_loss(tags, scores, transitions)
        return tf.broadcast_to(losses[:, None], tf.shape(tags))

    def _calibrate(self, scores: Tensor, mask: Tensor, calibration: Tensor) -> list[Tensor]:
        """The scores and the transitions of the chain."""
        factor, bias = calibration[0], calibration[1] * float(self.tag_set.has_spans)
        scores = factor * tf.cast(scores, tf.float32) + bias * tf.one_hot(
            _OUTSIDE, scores.shape[-1]
        )
        transitions = tf.where(self._allowed, factor * self._model.transitions.value, FORBIDDEN)
        return [mask_scores(scores, mask), transitions]

    def _encode(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The arguments of `_decode`. They have one more timestep, so never none."""
        tokens = tf.pad(tokens, [[0, 0], [0, 1]], constant_values="")
        return self.encoder(tokens), tf.strings.regex_full_match(tokens, HAS_LETTER)

    def _decode(self, rows: Tensor, has_letter: Tensor, previous: Tensor) -> tuple[Tensor, Tensor]:
        """The tags, and their probabilities."""
        # The network would take punctuation that it has never seen for a new name.
        is_skipped = (rows[..., SHAPE] < FIRST_FEATURE) & ~has_letter & self.tag_set.has_spans
        scores = self._model(tf.where(is_skipped[..., None], PADDING, rows), training=False)
        only_outside = tf.one_hot(_OUTSIDE, scores.shape[-1], 0.0, FORBIDDEN)
        scores = tf.where(is_skipped[..., None], only_outside, tf.cast(scores, tf.float32))
        is_token = rows[..., WORD] != PADDING
        scores, transitions = self._calibrate(scores, is_token, self._model.calibration.value)
        if self._model.causal:
            tags = decode_greedy(scores, transitions, previous)
            marginals = tf.nn.softmax(_add_transitions(scores, transitions, tags, previous))
        else:
            tags = decode_viterbi(scores, transitions)
            marginals = compute_marginals(scores, transitions)
        probabilities = tf.gather(marginals, tags, batch_dims=2)
        return tags, tf.where(tags == BOUNDARY, 0.0, probabilities)

    def _tag_tokens(self, tokens: Tensor) -> dict[str, Tensor]:
        return self._tag(*self._encode(tokens))

    def _tag(self, rows: Tensor, has_letter: Tensor) -> dict[str, Tensor]:
        tags, probabilities = self._decode(rows, has_letter, tf.fill(tf.shape(rows)[:1], BOUNDARY))
        return {"tags": self._write_in_scheme(tags)[:, :-1], "probabilities": probabilities[:, :-1]}

    def _step(self, tokens: Tensor, state: Tensor) -> dict[str, Tensor]:
        return self._continue(*self._encode(tokens), state)[1]

    def _continue(
        self, rows: Tensor, has_letter: Tensor, state: Tensor
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The indices of the tags, and the outputs of `step`."""
        previous, *states = tf.split(state, self._sizes, axis=1)
        previous = tf.cast(previous[:, 0], tf.int32)
        with carry_states(states, fresh=previous == BOUNDARY) as carry:
            tags, probabilities = self._decode(rows, has_letter, previous)
        lengths = tf.math.count_nonzero(tags, axis=1)
        last = tf.gather(tf.concat([previous[:, None], tags], axis=1), lengths, batch_dims=1)
        return tags, {
            "tags": tf.gather(["", *self.tag_set.tags], tags[:, :-1]),
            "probabilities": probabilities[:, :-1],
            "state": pack_states([last[:, None], *carry.after]),
        }

    def _write_in_scheme(self, tags: Tensor) -> Tensor:
        """`write_tags` in a graph. The last timestep is padding."""
        names, scheme = ["", *self.tag_set.tags], self.tag_set.scheme
        if scheme in ("plain", "bio"):
            return tf.gather(names, tags)
        # Each tag has two spellings, and a neighbour decides between them.
        if scheme == "iob1":
            second = tags // 2 == tf.roll(tags, 1, axis=1) // 2  # it follows the same label
        else:
            second = tf.gather(np.char.startswith(names, "I"), tf.roll(tags, -1, axis=1))
        last, only = "ES" if scheme == "bioes" else "LU"
        prefixes = (
            {"B": "IB", "I": "II"} if scheme == "iob1" else {"B": only + "B", "I": last + "I"}
        )
        spellings = [[y + x[1:] for y in prefixes[x[0]]] for x in names[2:]]
        indices = tf.stack([tags, tf.cast(second, tf.int32)], axis=2)
        return tf.gather_nd([["", ""], [OUTSIDE, OUTSIDE], *spellings], indices)


def _add_transitions(scores: Tensor, transitions: Tensor, tags: Tensor, previous: Tensor) -> Tensor:
    """A causal model's logits of each tag, given the one before it."""
    previous = tf.broadcast_to(previous, tf.shape(tags)[:1])
    return scores + tf.gather(transitions, tf.concat([previous[:, None], tags[:, :-1]], axis=1))
