"""A tiny set of TensorFlow Datasets, prepared in the working directory."""

from pathlib import Path


def stored(monkeypatch, features, splits, supervised_keys=None):
    """Returns the name to read it by."""
    import tensorflow_datasets as tfds

    Path("tiny/1.0.0").mkdir(parents=True)
    identity = tfds.core.DatasetIdentity("tiny", tfds.core.Version("1.0.0"), "tiny/1.0.0", __name__)
    info = tfds.core.DatasetInfo(
        builder=identity, features=features, supervised_keys=supervised_keys
    )
    writer = tfds.core.SequentialWriter(info, max_examples_per_shard=9)
    writer.initialize_splits(list(splits))
    writer.add_examples(splits)
    writer.close_all()
    builder = tfds.builder_from_directory("tiny/1.0.0")
    monkeypatch.setattr(tfds, "builder", lambda _: builder)
    return "tfds:tiny"
