"""The options for reading tagged text, and the usual names of its columns."""

from dataclasses import dataclass
from typing import get_args

from keras_seq.data.options import TableReading, check_options
from keras_seq.data.tables.roles import Role, name_counter
from keras_seq.data.tables.table import normalize_name
from keras_seq.data.tagged.schemes import Scheme
from keras_seq.errors import InputError, check_choice

FORMATS = ("conll", "conllu", "json", "table", "tokens", "plain")

_TOKEN_NAMES = ["tokens", "token", "words", "word", "form", "text", "sentence"]
_ENTITY_NAMES = {"ner_tags", "ner_tag", "ner", "slots", "slot", "bio", "iob", "spans", "entities"}
_OTHER_TAG_NAMES = ["labels", "label", "upos", "pos_tags", "pos"]
_SENTENCE_NAMES = {"sentence_#", "sentence#", "sentence_id", "sent_id", "sentence_idx"}
_SENTENCE_NAMES |= {"sentence_index", "sentence_number", "sentence_no"}

TOKENS = Role("words", "token_column", _TOKEN_NAMES)
TAGS = Role("tags", "tag_column", [{"tags", "tag"}, _ENTITY_NAMES, *_OTHER_TAG_NAMES])
SENTENCES = Role("sentence ids", "sentence_column", [_SENTENCE_NAMES, "sentence", "sent"])


@dataclass(frozen=True, kw_only=True)
class TaggedReading(TableReading):
    token_column: str | int | None = None
    """The column of words: a name, or a number from 0. Inferred by default."""
    tag_column: str | int | None = None
    """The column of tags. By default one with a usual name, UPOS in CoNLL-U, or the last."""
    sentence_column: str | int | None = None
    """In a table with a token a row, the column that tells sentences apart. Inferred by default."""
    tag_names: list[str] | None = None
    """If the tags are stored as numbers, the names of 0, 1, 2 and so on."""
    scheme: Scheme | None = None
    """How tags mark spans: iob1, bio, bioes, bilou, io, or plain if they do not. Inferred."""
    format: str | None = None
    """conll, conllu, json or table; to predict, also tokens or plain. Inferred by default."""

    def __post_init__(self) -> None:
        check_choice("format", self.format, (*FORMATS, None))
        check_choice("scheme", self.scheme, (*get_args(Scheme), None))
        columns = ["token_column", "tag_column", "sentence_column"]
        check_options(self, flags=["header"], columns=columns)
        if (names := self.tag_names) is not None:
            if not isinstance(names, list | tuple) or not all(isinstance(x, str) for x in names):
                raise InputError(f"tag_names={names!r:.60} cannot be used. Give a list of strings.")
            object.__setattr__(self, "tag_names", list(names))

    def count_names(self, cells: list[str]) -> int:
        """How many of a row's cells look like the name of a column."""
        wanted = [self.token_column, self.tag_column, self.sentence_column]
        return name_counter([TOKENS, TAGS, SENTENCES], wanted)(cells)

    def is_header(self, cells: list[str]) -> bool:
        """Names of one kind are not enough, since "words" may stand beside its lemma "word"."""
        given = [self.token_column, self.tag_column]
        names = {normalize_name(x) for x in given if not str(x or 0).isdecimal()}
        words = TOKENS.find_named(cells)
        others = [x for x in cells if x not in words]
        has_both = words and (TAGS.find_named(others) or SENTENCES.find_named(others))
        return len(cells) > 1 and bool(has_both or names & set(map(normalize_name, cells)))
