"""Turns texts into the inputs of a classifier's model.onnx. It needs only NumPy.

labels, probabilities = session.run(["labels", "probabilities"], encode(["A fine film"]))
"""

from collections.abc import Iterable

import numpy as np

from .hashing import hash_strings
from .inputs import check_sentences, replace_surrogates
from .pieces import split_pieces
from .subwords import list_char_ngrams, list_subwords
from .tables import load_tables
from .unicode import apply_rules, matches, to_lower, to_nfc

CASES = LOWER_CASE, CAPITALISED, UPPER_CASE = 0, 1, 2


def encode(texts: Iterable[str]) -> dict[str, np.ndarray]:
    """The inputs for a batch of texts."""
    tables = load_tables()
    tokens = list(map(_tokenize, check_sentences(texts, str, noun="text")))
    spellings: dict[str, int] = {}
    ids = [spellings.setdefault(token, len(spellings)) for row in tokens for token in row]
    words = {x: to_lower(x) if tables["cased"] else x for x in spellings}
    count = tables["subwords"]
    strings = [x for word in words.values() for x in (word, *list_subwords(word, count))]
    inputs = {
        "lengths": np.array(list(map(len, tokens)), np.int64),
        "ids": np.array(ids, np.int64),
        "hashes": hash_strings(strings).reshape(-1, 1 + count),
    }
    if tables["cased"]:
        inputs["cases"] = np.array(list(map(_find_case, spellings)), np.int64)[ids]
    if lengths := tables["char_ngram_lengths"]:
        ngrams = [
            [x for token in dict.fromkeys(row) for x in list_char_ngrams(words[token], lengths)]
            for row in tokens
        ]
        inputs["char_ngrams"] = ~hash_strings([x for row in ngrams for x in row])
        rows = np.arange(len(ngrams), dtype=np.int64)
        inputs["char_ngram_rows"] = np.repeat(rows, list(map(len, ngrams)))
    return inputs


def _tokenize(text: str) -> list[str]:
    tables, text = load_tables(), replace_surrogates(text)
    text = to_nfc(text) if tables["normalize_unicode"] else text
    text = apply_rules("clean", text if tables["cased"] else to_lower(text.replace("\0", " ")))
    if tables["pieces"]:
        return split_pieces(text)
    return [x for x in apply_rules("separate", text).replace("\n", " ").split(" ") if x]


def _find_case(token: str) -> int:
    if not matches("capitalised", token):
        return LOWER_CASE
    return UPPER_CASE if matches("upper_case", token) else CAPITALISED
