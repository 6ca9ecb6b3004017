"""Reads sets of TensorFlow Datasets, named as "tfds:NAME" or "tfds:NAME@SPLIT"."""

from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np

from keras_seq._gpu import grow_memory
from keras_seq._process import root_logger_kept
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


def read_texts(data: str) -> Iterator[bytes]:
    """Yield the `text` of every record of the split, which is "train" unless named."""
    name = data.partition("@")[0]
    builder = _builder(name)
    if "text" not in _strings(builder):
        raise InputError(
            f"{name} has no feature 'text' of one string a record. It has "
            f"{list(_features(builder))}. Read one of them yourself, and pass it as a list."
        )
    for record in _records(builder, data):
        yield record["text"]


def read_labelled(data: str) -> Iterator[tuple[bytes, Any]]:
    """Yield each record's text and its label's name, or None where it has no label."""
    name = data.partition("@")[0]
    builder = _builder(name)
    features, keys = _features(builder), builder.info.supervised_keys
    if not (keys and all(isinstance(key, str) for key in keys[:2])):  # a third is a weight
        classes = [key for key, feature in features.items() if hasattr(feature, "int2str")]
        keys = [found[0] for found in (_texts(builder), classes) if len(found) == 1]
    if len(keys) < 2 or keys[0] not in _strings(builder):
        raise InputError(
            f"It is not plain which features of {name} are the text and the label: it has "
            f"{list(features)}. Read them yourself, and pass a list of (text, label) pairs."
        )
    for record in _records(builder, data):
        yield record[keys[0]], plain(record[keys[1]], features[keys[1]])


def plain(value: Any, feature: Any) -> Any:
    """With strings in place of bytes and of the numbers of classes. A negative class is None."""
    if isinstance(value, np.ndarray) and value.ndim:
        return [plain(item, feature) for item in value]
    if hasattr(feature, "int2str"):  # a ClassLabel, or a Sequence of them
        return None if value < 0 else feature.int2str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def read_translations(data: str, source: Any, target: Any) -> Iterator[tuple[bytes, bytes]]:
    """Yield each record's two texts. A language that is None follows from the set."""
    name = data.partition("@")[0]
    builder = _builder(name)
    texts = _texts(builder)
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
    return _features(builder), _records(builder, data)


def _features(builder: Any) -> dict[str, Any]:
    features = builder.info.features
    return dict(features.items()) if hasattr(features, "items") else {}


def _strings(builder: Any) -> list[str]:
    """The features that have one string a record. Some sets declare those by their type alone."""
    whole = builder.info.features
    single = [key for key in _features(builder) if whole.shape[key] == ()]
    return [key for key in single if np.dtype(whole.np_dtype[key]).kind in "OSU"]


def _texts(builder: Any) -> list[str]:
    features, strings = _features(builder), _strings(builder)
    return [key for key in strings if type(features[key]).__name__ == "Text"] or strings


def _records(builder: Any, data: str) -> Iterator[dict[str, Any]]:
    import tensorflow as tf

    name, _, split = data.partition("@")
    try:
        with root_logger_kept():
            records = builder.as_dataset(split=split or "train", shuffle_files=False)
    except (AssertionError, KeyError, ValueError) as error:
        raise InputError(
            f"Cannot read the split {split or 'train'!r} of {name}, which has "
            f"{list(builder.info.splits)}. Name one as in {name}@SPLIT."
        ) from error
    try:
        yield from records.as_numpy_iterator()
    except tf.errors.OpError as error:
        raise InputError(
            f"Cannot read {data}: its files in {builder.data_dir} are damaged or missing "
            f"({type(error).__name__}). Remove that folder, so that the set is prepared again."
        ) from error


def _builder(data: str) -> Any:
    load_keras()
    grow_memory()  # reading a set starts TensorFlow, before the run has chosen its device
    import tensorflow_datasets as tfds

    try:
        with root_logger_kept():
            builder = tfds.builder(data.removeprefix(_PREFIX))
            if not builder.is_prepared():
                builder.download_and_prepare()
    except Exception as error:  # each set's own download code raises what it likes
        raise InputError(
            f"Cannot get {data}: {str(error).partition(chr(10))[0]} Check the name and the "
            "network, or set TFDS_DATA_DIR to a folder where the set is already prepared."
        ) from error
    return builder
