"""A tagger's exports."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq._types import Tensor
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.export.checking import Pair, SignatureCaller
from keras_seq.export.examples import SYNTHETIC_TEXTS, sample_evenly
from keras_seq.export.exporter import Exporter
from keras_seq.export.padding import Arrays
from keras_seq.export.preprocessing import import_package
from keras_seq.export.signatures import (
    OnnxSpec,
    Signature,
    make_uneven_chunks,
    make_zero_state_signature,
    with_assertions,
)
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.tag import preprocessing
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

    def onnx_spec(self) -> OnnxSpec:
        tagger, graphs = self.predictor, self.predictor.graphs

        def compare(call: SignatureCaller, folder: Path) -> Iterator[Pair]:
            with import_package(folder) as package:
                texts, _, words = self._tokenize_examples()
                outputs = call("tag", **package.encode([*texts, *self.examples]))
                yield from _pair_tagged("tag", outputs, tagger.tag([*words, *self.examples]))
                state = None
                for piece, tagged in self._tag_in_chunks():
                    chunks = [tokens[piece] for tokens in self.examples]
                    outputs = call("step", **package.encode(chunks, state))
                    outputs["tags"] = outputs["step_tags"]
                    yield from _pair_tagged("step", outputs, tagged)
                    state = outputs["state"]

        inputs = [*preprocessing.INPUTS, *([graphs.state] if self.model.causal else [])]
        facts = {"labels": tagger.labels, "scheme": tagger.scheme}
        files = preprocessing.make_files(tagger)
        return OnnxSpec((graphs.tag_hashes, inputs), compare, facts, files)

    def compare(self, call: SignatureCaller) -> Iterator[Pair]:
        texts, offsets, words = self._tokenize_examples()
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
        for piece, pieces in self._tag_in_chunks():
            outputs = call("step", tokens=tokens[:, piece], state=outputs["state"])
            yield from _pair_tagged("step", outputs, pieces)

    def _tokenize_examples(self) -> tuple[list[str], list[list[Any]], list[list[str]]]:
        """The examples as raw texts, with the offsets and the tokens that those then have."""
        texts = list(map(" ".join, self.examples))
        offsets = self.predictor.tokenize(texts)
        words = [[text[x:y] for x, y in found] for text, found in zip(texts, offsets, strict=True)]
        return texts, offsets, words

    def _tag_in_chunks(self) -> Iterator[tuple[slice, list[Tagged]]]:
        """What a stream must give for each chunk of the examples. Only a causal model has any."""
        if self.model.causal:
            to_bio, tagged = self.predictor.graphs.tag_set.to_bio, self.predictor.tag(self.examples)
            for piece in make_uneven_chunks(max(map(len, self.examples))):
                yield piece, [Tagged(to_bio(x)[piece], y[piece]) for x, y in tagged]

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
