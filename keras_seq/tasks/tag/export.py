"""A tagger's SavedModel."""

from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import SYNTHETIC_TEXTS, sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.signatures import Signature, make_uneven_chunks, with_assertions
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.tag.graphs import TEXTS, TOKENS
from keras_seq.tasks.tag.predictor import Tagger, pad_tokens

_MAX_TOKENS = 100  # of an example


class TaggerExporter(Exporter[Tagger]):
    def signatures(self) -> dict[str, Signature]:
        graphs = self.predictor.graphs

        def tag_text(texts: Tensor) -> dict[str, Tensor]:
            tokens, starts, ends = (x.to_tensor() for x in graphs.tokenize(texts))
            return graphs.tag_tokens(tokens) | {"tokens": tokens, "starts": starts, "ends": ends}

        def tag(tokens: Tensor) -> dict[str, Tensor]:
            return graphs.tag_tokens(_check_padding(tokens))

        def step(tokens: Tensor, state: Tensor) -> dict[str, Tensor]:
            return graphs.step(_check_padding(tokens), state)

        def initial_state(batch_size: Tensor = 1) -> dict[str, Tensor]:
            return {"state": tf.zeros((batch_size, graphs.state.shape[1]))}

        signatures: dict[str, Signature] = {"tag_text": (tag_text, [TEXTS]), "tag": (tag, [TOKENS])}
        if self.model.causal:
            signatures["step"] = step, [TOKENS, graphs.state]
            signatures["initial_state"] = initial_state, [tf.TensorSpec((), tf.int32, "batch_size")]
        return signatures

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        texts = list(map(" ".join, self.examples))
        offsets = zip(texts, self.predictor.tokenize(texts), strict=True)
        words = [[text[start:end] for start, end in found] for text, found in offsets]
        tokens = pad_tokens(self.examples)
        yield from self._compare("tag_text", call("tag_text", texts=texts), words)
        yield from self._compare("tag", whole := call("tag", tokens=tokens), self.examples)
        if self.model.causal:
            outputs = call("initial_state", batch_size=len(tokens))
            for piece in make_uneven_chunks(tokens.shape[1]):
                outputs = call("step", tokens=tokens[:, piece], state=outputs["state"])
                yield Pair("step", outputs["probabilities"], whole["probabilities"][:, piece])

    def _compare(self, name: str, outputs: dict, sentences: list[list[str]]) -> Iterator[Pair]:
        for row, (tags, probabilities) in enumerate(self.predictor.tag(sentences)):
            found = outputs["tags"][row, : len(tags)], outputs["probabilities"][row, : len(tags)]
            yield Pair(f"{name}'s probabilities", found[1], probabilities)
            yield Pair(f"{name}'s tags", found[0], np.array(tags, object))

    def select_examples(self, data: list[Sentence], count: int) -> list[list[str]]:
        return [list(x.tokens[:_MAX_TOKENS]) for x in sample_evenly(data, count)]

    def make_up_examples(self, folder: RunFolder) -> list[list[str]]:
        return [text.split() for text in SYNTHETIC_TEXTS]


def _check_padding(tokens: Tensor) -> Tensor:
    is_in_order = (tokens[:, :-1] != "") | (tokens[:, 1:] == "")
    return with_assertions(tokens, 'The padding "" must follow all tokens of its row.', is_in_order)
