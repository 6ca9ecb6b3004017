"""The options for reading tagged text, and the usual names of its columns."""

from dataclasses import dataclass

from keras_seq.data.options import TableReading, check_options
from keras_seq.data.tables.roles import Role
from keras_seq.data.tagged.schemes import SCHEMES, Scheme
from keras_seq.errors import check_choice

FORMATS = ("conll", "conllu", "json", "table", "tokens", "plain")

_TOKEN_NAMES = ["tokens", "token", "words", "word", "form", "text", "sentence"]
_TAG_NAMES = {"tags", "tag", "labels", "label"}
_ENTITY_NAMES = {"ner_tags", "ner_tag", "ner", "slots", "slot", "entity", "bio", "iob"}
_SPAN_NAMES = {"spans", "entities"}
_POS_NAMES = {"pos_tags", "pos_tag", "pos"}
_SENTENCE_NAMES = {"sentence_#", "sentence#", "sentence_id", "sent_id", "sentence_idx"}
_SENTENCE_NAMES |= {"sentence_index", "sentence_number", "sentence_no"}

TOKENS = Role("words", "token_column", _TOKEN_NAMES)
TAGS = Role("tags", "tag_column", [_TAG_NAMES, _ENTITY_NAMES, _SPAN_NAMES, "upos", _POS_NAMES])
SENTENCES = Role("sentence ids", "sentence_column", [_SENTENCE_NAMES, {"sentence", "sent"}])


@dataclass(frozen=True, kw_only=True)
class TaggedReading(TableReading):
    token_column: str | int | None = None
    """The column of words: a name, or a number from 0. Inferred by default."""
    tag_column: str | int | None = None
    """The column of tags. By default one with a usual name, UPOS in CoNLL-U, or the last."""
    sentence_column: str | int | None = None
    """In a table with a token a row, the column that tells sentences apart. Inferred by default."""
    scheme: Scheme | None = None
    """How tags mark spans: iob1, bio, bioes, bilou, or plain if they do not. Inferred."""
    format: str | None = None
    """conll, conllu, json or table; to predict, also tokens or plain. Inferred by default."""

    def __post_init__(self) -> None:
        check_choice("format", self.format, (*FORMATS, None))
        check_choice("scheme", self.scheme, (*SCHEMES, None))
        columns = ["token_column", "tag_column", "sentence_column"]
        check_options(self, flags=["header"], columns=columns)
