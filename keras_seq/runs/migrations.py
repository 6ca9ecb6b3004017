"""Upgrades the options that an earlier format stored to the current format."""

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
# Format 2 stored these options for tasks that refused any value for them.
_REMOVED_IN_3 = {
    "truncation": ("classify", "handwriting", "speech", "translate"),
    "ridge": ("charlm", "translate"),
}
_TFDS_TEST_SPLIT_SINCE_3 = ("charlm", "classify", "speech")


def migrate_options(stored: dict[str, Any]) -> dict[str, Any]:
    """The options of `run.json`, or of a comparison's or a search's record."""
    options = dict(stored["options"])
    if stored["format"] < 2:
        options |= {name: False for name, tasks in _ADDED_IN_2.items() if stored["task"] in tasks}
    if stored["format"] < 3:
        _migrate_to_3(options, stored["task"], stored["data"])
    return options


def _migrate_to_3(options: dict[str, Any], task: str, fingerprints: dict[str, str]) -> None:
    for name, tasks in _REMOVED_IN_3.items():
        if task in tasks:
            options.pop(name, None)
    if task in ("forecast", "irregular"):
        options["wide"] = False  # columns such as Q1 to Q4 were separate variables
    if task == "classify":  # its checkpoints hold AdamW's state, and no vectors for letter case
        options |= {"vector_optimizer": "adamw", "use_case": False}
        options |= {"adversarial": 0.0, "refit": False}
    if task in ("handwriting", "speech"):  # they have no output for "no class"
        options |= {"junk": 0.0} | ({"residual": False} if task == "handwriting" else {})
    if task == "forecast":  # its checkpoints hold none of the weights that these would add
        options |= dict.fromkeys(("calendar", "learn_spread", "refit", "blend"), False)
        options |= {"share_window": True, "outliers": "keep"}
    if task == "forecast" and options.get("readout") == "ridge":
        # It stored the defaults of gradient descent, which a ridge readout refuses.
        options |= {name: None for name in ("learning_rate", "weight_decay") if name in options}
    test_options = [options.get(name) for name in ("test", "test_speakers", "test_files")]
    untested = "test" not in fingerprints and all(value is None for value in test_options)
    if untested and task in _TFDS_TEST_SPLIT_SINCE_3:
        options["test"] = 0  # or resuming on a TFDS set would now read its test split too
