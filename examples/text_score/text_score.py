"""A task of one's own: predict a number from a short text."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from pydantic import BaseModel, Field

import keras_seq
from keras_seq.tasks import base


@dataclass(frozen=True, kw_only=True)
class Options(base.CellOptions, base.RandomSplitOptions, base.InitOptions):
    """Train a model that gives a text a number."""

    FIXED_BY_INIT = ("embedding_dim",)

    embedding_dim: int = 16
    """The width of each byte's vector."""
    encoding: str = "utf-8"
    """How the files are encoded."""


def read_pairs(path, encoding):
    """Each line of the file is a text, a tab and a number."""
    pairs = []
    for number, line in base.file_lines(path, encoding):
        text, _, value = line.rstrip().rpartition("\t")
        try:
            pairs.append((text, float(value)))
        except ValueError:
            raise keras_seq.InputError(f"{path}, line {number}: write TEXT<tab>NUMBER.") from None
    return pairs


def encode(texts):
    """Strings to padded bytes, in TensorFlow ops, so that the SavedModel does the same."""
    import tensorflow as tf

    characters = tf.strings.bytes_split(tf.strings.join([texts, "\n"]))
    codes = tf.io.decode_raw(characters.values, tf.uint8, fixed_length=1)[:, 0]
    return characters.with_values(tf.cast(codes, tf.int32) + 1).to_tensor()


def to_sequences(pairs):
    texts, values = zip(*pairs, strict=True)
    inputs = [row[row > 0] for row in encode(texts).numpy()]
    return base.Sequences.from_data((inputs, np.array(values)[:, None]))


class Scorer(base.Predictor):
    def predict(self, texts):
        return self.keras_model(encode(texts)).numpy()[:, 0]

    def read(self, data, encoding="utf-8"):
        return read_pairs(data, encoding)

    def make_report(self, pairs):
        texts, values = zip(*pairs, strict=True)
        errors = self.predict(texts) - values
        r2 = 1 - np.mean(errors**2) / np.var(values)
        return base.Report({"r2": float(r2), "mae": float(np.abs(errors).mean())})


class ScoreExporter(base.Exporter):
    def signatures(self):
        import tensorflow as tf

        def score(texts):
            return {"scores": self.model(encode(texts))[:, 0]}

        return {"score": (score, [tf.TensorSpec([None], tf.string, "texts")])}

    def compare(self, call):
        texts = [text for text, _ in self.examples]
        exported = call("score", texts=texts)["scores"]
        yield base.Pair("scores", exported, self.predictor.predict(texts))

    def make_up_examples(self, folder):
        return [("an example", 0.0)]


class Text(BaseModel):
    text: str = Field(max_length=1000)


class Score(BaseModel):
    score: float


class ScoreView(base.View):
    def routes(self):
        return {self.score: Text(text="an example")}

    def score(self, request: Text) -> Score:
        """The model's number for a text."""
        return Score(score=self.predictor.predict([request.text])[0])


class TextScore(base.Task):
    name = "text_score"
    options = Options
    metrics = (base.Metric("r2", higher_is_better=True), base.Metric("mae"))

    def read(self, source, options):
        read = partial(read_pairs, encoding=options.encoding)
        return base.split_examples(source, options, read, key=lambda pair: pair[0])

    def plan(self, data, options, setup):
        import keras

        preset = base.Preset(units=32, learning_rate=0.01, dropout=0.0, weight_decay=0.01)
        options = options.with_preset(preset).with_defaults(batch_size=32)
        if not options.has_budget:
            options = options.with_defaults(epochs=10)
        model = keras.Sequential([keras.Input((None,), dtype="int32")])
        model.add(keras.layers.Embedding(257, options.embedding_dim, mask_zero=True))
        cells = options.make_cells()
        for cell in cells:
            model.add(keras_seq.layers.Recurrent(cell, return_sequences=cell is not cells[-1]))
            model.add(keras.layers.Dropout(options.dropout))
        model.add(keras.layers.Dense(1))
        if setup.pretrained:
            base.copy_weights(setup.pretrained, model)
        batches = base.ShuffledBatches(to_sequences(data.train), options.batch_size, options.seed)
        validation = data.val and partial(to_sequences(data.val).batches_in_order, 64)
        job = options.job(model, keras.losses.mean_squared_error, batches, validation)
        evaluator = base.Evaluator(self.predictor(model, options.stored()), data)
        if data.val:
            job = replace(job, scores=lambda: evaluator.make_report("val").metrics())
        return base.Plan(options, job, evaluator, notes=[f"Texts: {data.describe()}"])

    def predictor(self, model, options):
        return Scorer(model, options)

    def exporter(self, predictor):
        return ScoreExporter(predictor)

    def view(self, predictor):
        return ScoreView(predictor)
