"""Writes a run's TensorBoard logs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorboard.plugins import projector
from tensorboard.plugins.histogram.summary_v2 import histogram_pb
from tensorboard.plugins.hparams import api as hparams

from keras_seq.data.io.storage import atomic_write


class SummaryWriter:
    """Training and validation are two TensorBoard runs, so that their losses share a chart."""

    def __init__(self, folder: Path, examples: bool = False) -> None:
        """With `examples`, reports may quote the user's data, which then is in the run folder."""
        self.examples = examples
        self._writers = {
            name: tf.summary.create_file_writer(str(folder / name), flush_millis=2000)
            for name in ("train", "validation")
        }
        self._folder = folder
        self._lag_curves: dict[int, Mapping[int, float]] = {}

    def close(self) -> None:
        for writer in self._writers.values():
            writer.close()

    @contextmanager
    def _recording(self, step: int, run: str = "train") -> Iterator[None]:
        # Keras's TensorBoard callback turns recording off between the steps that it logs.
        with self._writers[run].as_default(step), tf.summary.record_if(True):
            yield

    def scalars(self, step: int, values: Mapping[str, float], run: str = "train") -> None:
        with self._recording(step, run):
            for name, value in values.items():
                tf.summary.scalar(name, value)

    def histograms(self, step: int, weights: Mapping[str, keras.Variable]) -> None:
        with self._recording(step):
            for name, weight in weights.items():
                values = np.ravel(weight.numpy())
                # An odd stride, so that it visits every column of a matrix of even width.
                sample = values[:: len(values) // 20_000 | 1]
                # In NumPy, since `tf.summary.histogram` runs some fifty eager ops.
                summary = histogram_pb(f"weights/{name}", sample)
                tf.summary.experimental.write_raw_pb(summary.SerializeToString())

    def text(self, step: int, name: str, text: str, wrapped: bool = True) -> None:
        with self._recording(step):
            tf.summary.text(name, _as_code_block(text, wrapped))

    def options(self, options: Mapping[str, object]) -> None:
        values = {
            name: value if isinstance(value, bool | int | float | str) else str(value)
            for name, value in options.items()
            if value is not None
        }
        self.text(0, "options", "\n".join(f"{name} = {value}" for name, value in values.items()))
        with self._recording(0):
            hparams.hparams(values, trial_id=self._folder.resolve().parent.name)

    def lags(self, step: int, norms: Mapping[int, float]) -> None:
        """Add a curve to the picture of the gradient's norm against the lag."""
        self._lag_curves[step] = norms
        from keras_seq.training import plots

        self.image(step, "memory/gradient_by_lag", plots.plot_lag_curves(self._lag_curves))

    def image(self, step: int, name: str, pixels: np.ndarray) -> None:
        with self._recording(step):
            tf.summary.image(name, pixels[None])

    def audio(self, step: int, name: str, samples: np.ndarray, rate: int, caption: str) -> None:
        """Log a clip, normalised to full volume."""
        centred = samples - samples.mean()
        scaled = (centred / (np.abs(centred).max() or 1))[None, :, None]
        with self._recording(step):
            tf.summary.audio(name, scaled, rate, description=_as_code_block(caption, wrapped=True))

    def projector(self, name: str, labels: Sequence[str], vectors: np.ndarray) -> None:
        folder = self._folder / "train"
        # The projector skips a blank label, and takes a tab in the first for a header.
        printable = (x if x.isprintable() and x.strip() else ascii(x) for x in labels)
        with atomic_write(folder / f"{name}.labels.tsv") as path:
            path.write_bytes("".join(f"{label}\n" for label in printable).encode())
        with atomic_write(folder / f"{name}.tsv") as path:
            np.savetxt(path, vectors, "%.4g", "\t")
        config = projector.ProjectorConfig()
        config.embeddings.add(
            tensor_name=name, tensor_path=f"{name}.tsv", metadata_path=f"{name}.labels.tsv"
        )
        projector.visualize_embeddings(str(folder), config)


def _as_code_block(text: str, wrapped: bool) -> str:
    """Indent text, so that TensorBoard does not render it as Markdown. Nor will it wrap it."""
    row_pattern = ".{1,100}|^$" if wrapped else ".+|^$"
    rows = (row for line in text.splitlines() for row in re.findall(row_pattern, line))
    return "\n".join("    " + row for row in rows)
