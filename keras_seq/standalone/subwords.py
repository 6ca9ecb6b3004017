"""Lists the character n-grams of a word."""

from collections.abc import Sequence

SUBWORD_LENGTH = 4
SUBWORDS_FROM_THE_END = 3  # of a long word
MAX_WORD_LENGTH = 40  # for `list_char_ngrams`


def list_subwords(word: str, count: int) -> list[str]:
    """`count` 4-grams of "<word>". A short word repeats some; a long one skips some."""
    marked = f"<{word}>"
    available = max(len(marked) - SUBWORD_LENGTH + 1, 1)
    starts = [slot % available for slot in range(count)]
    if available > count:
        starts[-SUBWORDS_FROM_THE_END:] = range(available - SUBWORDS_FROM_THE_END, available)
    return [marked[start : start + SUBWORD_LENGTH] for start in starts]


def list_char_ngrams(word: str, lengths: Sequence[int]) -> list[str]:
    """All n-grams of " word " with those lengths."""
    marked = f" {word[:MAX_WORD_LENGTH]} "
    return [marked[start : start + n] for n in lengths for start in range(len(marked) - n + 1)]
