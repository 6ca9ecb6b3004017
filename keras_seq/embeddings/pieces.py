"""SentencePiece as a tokeniser. It sees the text as `prose.cleaned` leaves it."""

import io
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import Any

import sentencepiece
import tensorflow as tf
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from keras_seq._types import Tensor
from keras_seq.data.duplicates import distinct_texts
from keras_seq.embeddings import prose
from keras_seq.errors import InputError

_MOST_SENTENCES = 1_000_000
_MOST_SENTENCE = 1000  # characters; the trainer would leave out longer ones


def train_pieces(texts: Sequence[str], most: int, group_duplicates: bool) -> bytes:
    """A unigram model. `most` is a ceiling: a small text gets fewer pieces."""
    texts = distinct_texts(texts) if group_duplicates else texts
    sample = list(_cleaned(texts[:: len(texts) // _MOST_SENTENCES + 1]))
    lines = (x for text in sample for x in textwrap.wrap(text, _MOST_SENTENCE))
    model = trained(lines, most, ", or leave tokenizer out", eos_id=-1)
    return without_rare_pieces(model, sample) if group_duplicates else model


def without_rare_pieces(model: bytes, texts: Sequence[str | bytes]) -> bytes:
    """A piece that only one of the distinct `texts` needs would give that text's words away."""
    processor = sentencepiece.SentencePieceProcessor(model_proto=model)
    counts = Counter(number for text in texts for number in set(processor.encode(text)))
    proto = ModelProto.FromString(model)
    for number, piece in reversed(list(enumerate(proto.pieces))):
        if counts[number] < 2 and piece.type == piece.NORMAL and len(piece.piece) > 1:
            del proto.pieces[number]
    return proto.SerializeToString()


def trained(lines: Iterable[str | bytes], most: int, remedy: str = "", **settings: Any) -> bytes:
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(lines),
            model_writer=model,
            vocab_size=most,
            hard_vocab_limit=False,
            bos_id=-1,
            num_threads=4,  # fixed, since the pieces depend on it
            minloglevel=2,
            **settings,
        )
    except RuntimeError as error:
        cause = str(error).rpartition("]")[2].partition("Increase")[0].strip()  # less its own flags
        raise InputError(
            f"SentencePiece cannot make at most {most:,} pieces of this text: {cause} "
            f"Raise vocab_size{remedy}."
        ) from error
    return model.getvalue()


def exportable() -> bool:
    return find_spec("tensorflow_text") is not None


class Pieces:
    def __init__(self, model: bytes) -> None:
        self._model = model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=model)

    def tokens(self, texts: Sequence[str]) -> tf.RaggedTensor:
        rows = self._processor.encode(list(_cleaned(texts)), out_type=str)
        flat = tf.constant([piece for row in rows for piece in row], tf.string)
        return tf.RaggedTensor.from_row_lengths(flat, tf.constant(list(map(len, rows)), tf.int64))

    def in_graph(self) -> "InGraph":
        return InGraph(self._model)


class InGraph(tf.Module):
    """The same tokens from TensorFlow Text's op, which an export can hold."""

    def __init__(self, model: bytes) -> None:
        import tensorflow_text

        super().__init__()
        self.tokenizer = tensorflow_text.SentencepieceTokenizer(model, out_type=tf.string)

    def tokens(self, texts: Tensor) -> tf.RaggedTensor:
        return self.tokenizer.tokenize(prose.cleaned(texts))


def _cleaned(texts: Sequence[str]) -> Iterable[str]:
    return map(bytes.decode, prose.cleaned(tf.constant(texts, tf.string)).numpy())
