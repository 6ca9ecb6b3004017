"""How raw text is split into tokens. A tagger runs the same patterns in TensorFlow, with RE2."""

import regex

from keras_seq.data.text.unicode import UNSPACED

_APOSTROPHE, _NAME = "['\u2019]", "[A-Za-z0-9_-]"
BLANK = r"[\p{Z}\p{Cc}" + "\u200b\ufeff]"
# What becomes a token of its own, in a text without blanks. The first that matches counts.
SEPARATE = "|".join(
    [
        r"(?:https?://|www\.)(?:.*[\p{L}\p{N}/]|.*)",
        rf"\b[A-Za-z0-9_.+-]{{1,64}}@{_NAME}{{1,64}}(?:\.{_NAME}+)+",
        r"\B[@#][\p{L}\p{M}\p{N}_]+",
        r"^(?:\p{L}\.){2,}",  # U.S.
        rf"^\p{{Lu}}{_APOSTROPHE}\p{{Lu}}\p{{L}}+",  # O'Neil
        rf"(?i:n{_APOSTROPHE}t|{_APOSTROPHE}(?:s|re|ve|ll|d|m))\b",
        r"\b[0-9]{1,30}(?:[.,:][0-9]{1,30})+\b",
        r"\.\.+|--+",
        rf"(?:[^\p{{L}}\p{{M}}\p{{N}}\p{{Cf}}]|[{UNSPACED}])[\p{{M}}\p{{Cf}}]*",
    ]
)
_BLANK = regex.compile(BLANK)
_SEPARATE = regex.compile(regex.sub(r"\\[bB]", r"(?a:\g<0>)", SEPARATE))  # RE2's \b is ASCII


def split_text(text: str) -> list[str]:
    return " ".join(_SEPARATE.sub(r" \g<0> ", chunk) for chunk in _BLANK.split(text)).split()
