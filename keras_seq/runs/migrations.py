"""Brings what an earlier format stored up to the present one."""

from typing import Any

# Format 1 split copies of an example at random, and read text in whatever Unicode form it came.
# Its runs keep both, since resuming needs the same splits and the same vocabulary.
_ADDED_IN_2 = {
    "group_duplicates": (
        *("charlm", "classify", "custom", "glove"),
        *("handwriting", "irregular", "speech", "translate"),
    ),
    "normalize_unicode": ("charlm", "classify", "glove"),
}


def migrated_options(stored: dict[str, Any]) -> dict[str, Any]:
    """The options of `run.json`, or of a comparison's or a search's record."""
    options = dict(stored["options"])
    if stored["format"] < 2:
        options |= {name: False for name, tasks in _ADDED_IN_2.items() if stored["task"] in tasks}
    return options
