"""Reads sets of TensorFlow Datasets, named as "tfds:NAME" or "tfds:NAME@SPLIT"."""

from collections.abc import Iterator
from typing import Any, TypeGuard

from keras_seq._startup import load_keras
from keras_seq.errors import InputError

_PREFIX = "tfds:"


def is_tfds(data: object) -> TypeGuard[str]:
    return isinstance(data, str) and data.startswith(_PREFIX)


def own_split(data: object, split: str) -> str | None:
    """The name of that split, if `data` names a whole set that has it."""
    if is_tfds(data) and "@" not in data and split in _builder(data).info.splits:
        return f"{data}@{split}"
    return None


def read_feature(data: str, feature: str) -> Iterator[Any]:
    """Yield one feature of every record of the split, which is "train" unless named."""
    name = data.partition("@")[0]
    builder = _builder(name)
    if feature not in builder.info.features:
        raise InputError(
            f"{name} has no feature {feature!r}, only {list(builder.info.features.keys())}. "
            "Read the one that you want yourself, and pass it as a list."
        )
    for record in _records(builder, data):
        yield record[feature]


def read_labelled(data: str) -> Iterator[tuple[bytes, Any]]:
    """Yield each record's text and its label's name, or None where it has no label."""
    name = data.partition("@")[0]
    builder = _builder(name)
    features, keys = builder.info.features, builder.info.supervised_keys
    by_kind = [_of_kind(builder, kind) for kind in ("Text", "ClassLabel")]
    if not (keys and all(isinstance(key, str) for key in keys)):
        keys = [found[0] for found in by_kind if len(found) == 1]
    if len(keys) != 2 or keys[0] not in by_kind[0]:
        raise InputError(
            f"It is not plain which features of {name} are the text and the label: it has "
            f"{list(features.keys())}. Read them yourself, and pass a list of (text, label) pairs."
        )
    for record in _records(builder, data):
        text, label = (record[key] for key in keys)
        if keys[1] in by_kind[1]:
            label = None if label < 0 else features[keys[1]].int2str(int(label))
        yield text, label.decode() if isinstance(label, bytes) else label


def read_translations(data: str, source: Any, target: Any) -> Iterator[tuple[bytes, bytes]]:
    """Yield each record's two texts. A language that is None follows from the set."""
    name = data.partition("@")[0]
    builder = _builder(name)
    texts = _of_kind(builder, "Text")
    keys = builder.info.supervised_keys
    usual = list(keys) if keys and all(key in texts for key in keys) else texts
    rest = [key for key in usual if key not in (source, target)]
    wanted = [key if key is not None or not rest else rest.pop(0) for key in (source, target)]
    if rest and None in (source, target):
        wanted = []
    if len(set(wanted) & set(texts)) != 2:
        raise InputError(
            f"It is not plain which texts of {name} are the source and the target: it has {texts}. "
            "Set source_column and target_column to two of them, or pass a list of pairs."
        )
    for record in _records(builder, data):
        yield record[wanted[0]], record[wanted[1]]


def features_of(data: str) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    """The set's features by name, and the records of the split."""
    builder = _builder(data.partition("@")[0])
    return dict(builder.info.features.items()), _records(builder, data)


def _of_kind(builder: Any, kind: str) -> list[str]:
    return [key for key, x in builder.info.features.items() if type(x).__name__ == kind]


def _records(builder: Any, data: str) -> Iterator[dict[str, Any]]:
    name, _, split = data.partition("@")
    try:
        records = builder.as_dataset(split=split or "train", shuffle_files=False)
    except (AssertionError, KeyError, ValueError) as error:
        raise InputError(
            f"Cannot read the split {split or 'train'!r} of {name}, which has "
            f"{list(builder.info.splits)}. Name one as in {name}@SPLIT."
        ) from error
    return records.as_numpy_iterator()


def _builder(data: str) -> Any:
    load_keras()
    import tensorflow_datasets as tfds

    try:
        builder = tfds.builder(data.removeprefix(_PREFIX))
        if not builder.is_prepared():
            builder.download_and_prepare()
    except Exception as error:  # each set's own download code raises what it likes
        raise InputError(
            f"Cannot get {data}: {str(error).partition(chr(10))[0]} Check the name and the "
            "network, or set TFDS_DATA_DIR to a folder where the set is already prepared."
        ) from error
    return builder
