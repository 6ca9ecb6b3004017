"""A tagger's SavedModel."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import SYNTHETIC_TEXTS, sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.padding import Arrays
from keras_seq.export.signatures import (
    Signature,
    make_uneven_chunks,
    make_zero_state_signature,
    with_assertions,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.tag.graphs import TEXTS, TOKENS
from keras_seq.tasks.tag.predictor import Tagged, Tagger, pad_tokens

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

        signatures: dict[str, Signature] = {"tag_text": (tag_text, [TEXTS]), "tag": (tag, [TOKENS])}
        if self.model.causal:
            signatures["step"] = step, [TOKENS, graphs.state]
            signatures["initial_state"] = make_zero_state_signature(
                graphs.state.shape[1], tf.float32
            )
        return signatures

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        texts = list(map(" ".join, self.examples))
        offsets = self.predictor.tokenize(texts)
        words = [[text[x:y] for x, y in found] for text, found in zip(texts, offsets, strict=True)]
        outputs = call("tag_text", texts=texts)
        yield from _pair("tag_text", outputs, "tokens", words)
        for column, name in enumerate(("starts", "ends")):
            yield from _pair("tag_text", outputs, name, [[x[column] for x in y] for y in offsets])
        yield from _pair_tagged("tag_text", outputs, self.predictor.tag(words))
        tokens, tagged = pad_tokens(self.examples), self.predictor.tag(self.examples)
        yield from _pair_tagged("tag", call("tag", tokens=tokens), tagged)
        if not self.model.causal:
            return
        outputs = call("initial_state", batch_size=len(tokens))
        yield Pair("initial_state", outputs["state"], np.zeros_like(outputs["state"]))
        to_bio = self.predictor.graphs.tag_set.to_bio
        for piece in make_uneven_chunks(tokens.shape[1]):
            outputs = call("step", tokens=tokens[:, piece], state=outputs["state"])
            pieces = [Tagged(to_bio(x)[piece], y[piece]) for x, y in tagged]
            yield from _pair_tagged("step", outputs, pieces)

    def select_examples(self, data: list[Sentence], count: int) -> list[list[str]]:
        return [list(x.tokens[:_MAX_TOKENS]) for x in sample_evenly(data, count)]

    def make_up_examples(self, folder: RunFolder) -> list[list[str]]:
        return [text.split() for text in SYNTHETIC_TEXTS]


def _pair(signature: str, outputs: Arrays, name: str, rows: list[list[Any]]) -> Iterator[Pair]:
    """Each row of the output `name`, without its padding, beside the model's."""
    for found, expected in zip(outputs[name], rows, strict=True):
        yield Pair(f"{signature}'s {name}", found[: len(expected)], np.array(expected, found.dtype))


def _pair_tagged(signature: str, outputs: Arrays, tagged: list[Tagged]) -> Iterator[Pair]:
    for name in Tagged._fields:
        yield from _pair(signature, outputs, name, [getattr(x, name) for x in tagged])


def _check_padding(tokens: Tensor) -> Tensor:
    is_in_order = (tokens[:, :-1] != "") | (tokens[:, 1:] == "")
    return with_assertions(tokens, 'The padding "" must follow all tokens of its row.', is_in_order)
