"""The least that another package's task can be: three methods, and plain `CellOptions`."""

import os
from pathlib import Path

import numpy as np

import keras_seq
from keras_seq.tasks import base


class Signs(base.Predictor):
    def read(self, data):
        return data

    def make_report(self, data):
        inputs, targets = data
        said, truth = np.asarray(self.keras_model(inputs)) > 0, targets > 0
        return base.Report({"f1": 2 * (said & truth).sum() / (said.sum() + truth.sum())})


class LastSign(base.Task):
    """The data is a file that holds a seed. Each reading adds its process's id to reads.txt."""

    name = "last_sign"
    options = base.CellOptions
    metrics = (base.Metric("f1", higher_is_better=True),)

    def read(self, source, options):
        with Path("reads.txt").open("a") as reads:
            print(os.getpid(), file=reads)
        seed = Path(source).read_text()
        inputs = np.random.default_rng(int(seed)).normal(size=(2, 64, 4, 1)).astype("float32")
        parts = {x: (y, np.sign(y[:, -1])) for x, y in zip(("train", "val"), inputs, strict=True)}
        return base.Splits(parts=parts, fingerprints={"train": seed})

    def plan(self, data, options, setup):
        import keras

        preset = base.Preset(units=4, learning_rate=0.05, dropout=0.0, weight_decay=0.01)
        options = options.with_preset(preset).with_defaults(batch_size=16, steps=4)
        layer = keras_seq.layers.Recurrent(options.make_cells()[0])
        model = keras.Sequential([keras.Input((None, 1)), layer, keras.layers.Dense(1)])
        sequences = base.Sequences.from_data(data.train)
        batches = base.ShuffledBatches(sequences, options.batch_size, options.seed)
        job = options.job(model, keras.losses.mean_squared_error, batches)
        return base.Plan(options, job, base.Evaluator(self.predictor(model, {}), data))

    def predictor(self, model, options):
        return Signs(model, options)
