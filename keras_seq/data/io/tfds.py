"""Reads sets of TensorFlow Datasets, named as "tfds:NAME" or "tfds:NAME@SPLIT"."""

from collections.abc import Iterator
from typing import Any, TypeGuard

import numpy as np

from keras_seq._gpu import grow_memory
from keras_seq._process import preserve_root_logger
from keras_seq._startup import load_keras
from keras_seq.errors import InputError

_PREFIX = "tfds:"


def is_tfds(data: object) -> TypeGuard[str]:
    return isinstance(data, str) and data.startswith(_PREFIX)


def find_split(data: object, split: str) -> str | None:
    """The name of that split, if `data` names a whole set that has it."""
    if is_tfds(data) and "@" not in data and split in _load_builder(data).info.splits:
        return f"{data}@{split}"
    return None


def read_texts(data: str) -> Iterator[bytes]:
    """Yield the `text` of every record of the split, which is "train" unless named."""
    builder = _load_builder(data)
    if "text" not in _string_keys(builder):
        raise InputError(
            f"{data} has no feature 'text' of one string a record. It has "
            f"{list(_features(builder))}. Read one of them yourself, and pass it as a list."
        )
    for record in _read_records(builder, data):
        yield record["text"]


def read_labelled(data: str) -> Iterator[tuple[str, Any]]:
    """Yield each record's text and its label's name, or None where it has no label."""
    builder = _load_builder(data)
    features, keys = _features(builder), builder.info.supervised_keys
    if not (keys and all(isinstance(key, str) for key in keys[:2])):  # a third is a weight
        classes = [key for key, feature in features.items() if hasattr(feature, "int2str")]
        keys = [group[0] for group in (_text_keys(builder), classes) if len(group) == 1]
    if len(keys) < 2 or keys[0] not in _string_keys(builder):
        raise InputError(
            f"Cannot tell which features of {data} are the text and the label: it has "
            f"{list(features)}. Read them yourself, and pass a list of (text, label) pairs."
        )
    for record in _read_records(builder, data):
        yield (
            record[keys[0]].decode(errors="replace"),
            decode_feature(record[keys[1]], features[keys[1]]),
        )


def decode_feature(value: Any, feature: Any) -> Any:
    """Turn bytes and class numbers into strings. A negative class becomes None."""
    if isinstance(value, np.ndarray) and value.ndim:
        return [decode_feature(item, feature) for item in value]
    if hasattr(feature, "int2str"):  # a ClassLabel, or a Sequence of them
        return None if value < 0 else feature.int2str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def read_translations(data: str, source: Any, target: Any) -> Iterator[list[str]]:
    """Yield each record's two texts. A language that is None is inferred from the set."""
    builder = _load_builder(data)
    texts = _text_keys(builder)
    keys = builder.info.supervised_keys
    usual = list(keys) if keys and all(key in texts for key in keys) else texts
    rest = [key for key in usual if key not in (source, target)]
    wanted = [key if key is not None or not rest else rest.pop(0) for key in (source, target)]
    if rest and None in (source, target):
        wanted = []
    if len(set(wanted) & set(texts)) != 2:
        raise InputError(
            f"Cannot tell which texts of {data} are the source and the target: it has {texts}. "
            "Set source_column and target_column to two of them, or pass a list of pairs."
        )
    for record in _read_records(builder, data):
        yield [record[key].decode(errors="replace") for key in wanted]


def read_features(data: str) -> tuple[dict[str, Any], Iterator[dict[str, Any]]]:
    """The set's features by name, and the records of the split."""
    builder = _load_builder(data)
    return _features(builder), _read_records(builder, data)


def _features(builder: Any) -> dict[str, Any]:
    features = builder.info.features
    return dict(features.items()) if hasattr(features, "items") else {}


def _string_keys(builder: Any) -> list[str]:
    """The features that have one string a record. Some sets declare those by their type alone."""
    whole = builder.info.features
    single = [key for key in _features(builder) if whole.shape[key] == ()]
    return [key for key in single if np.dtype(whole.np_dtype[key]).kind in "OSU"]


def _text_keys(builder: Any) -> list[str]:
    features, strings = _features(builder), _string_keys(builder)
    return [key for key in strings if type(features[key]).__name__ == "Text"] or strings


def _read_records(builder: Any, data: str) -> Iterator[dict[str, Any]]:
    import tensorflow as tf

    name, _, split = data.partition("@")
    try:
        with preserve_root_logger():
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


def _load_builder(data: str) -> Any:
    load_keras()
    grow_memory()  # reading a set starts TensorFlow, before the run has chosen its device
    import tensorflow_datasets as tfds

    try:
        with preserve_root_logger():
            builder = tfds.builder(data.partition("@")[0].removeprefix(_PREFIX))
            if not builder.is_prepared():
                builder.download_and_prepare()
    except Exception as error:  # each set's own download code raises what it likes
        raise InputError(
            f"Cannot get {data}: {str(error).partition(chr(10))[0]} Check the name and the "
            "network, or set TFDS_DATA_DIR to a folder where the set is already prepared."
        ) from error
    return builder
