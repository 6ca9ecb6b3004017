"""How classifiers are compared and tuned."""

import time
from functools import partial
from operator import methodcaller
from typing import Any

from keras_seq.data.duplicates import distinct_rows
from keras_seq.tasks.choosing.knobs import OneOf
from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.yardstick import Metrics, Yardstick
from keras_seq.tasks.classify.inputs import Inputs, read_inputs
from keras_seq.tasks.classify.options import POOLINGS, Options


def measured(data: Any, options: Options) -> Yardstick:
    inputs = read_inputs(data, options)
    texts = sorted(inputs.parts["train"].texts, key=len)
    text = texts[len(texts) // 2]
    learns = options.cell != "reservoir"  # attention would turn a ridge readout into another
    return Yardstick(
        fingerprints=inputs.fingerprints,
        metrics=("accuracy", "macro_f1", "loss", "network_accuracy") * ("val" in inputs.parts),
        shown=("network_accuracy",) * bool(options.ngrams),
        prediction="classifying one text of median length",
        predict=methodcaller("predict", [text]),
        baselines=partial(_ngrams_alone, inputs, options),
        knobs={"pooling": OneOf(POOLINGS if learns else ("last", "mean", "max"))},
    )


def _ngrams_alone(inputs: Inputs, options: Options, _: Metrics) -> dict[str, Outcome]:
    """The linear model that stands beside the network, fitted to the training texts alone."""
    from keras_seq.tasks.classify import calibration, ngrams, planning
    from keras_seq.tasks.classify.labels import text_weights
    from keras_seq.tasks.classify.report import Report
    from keras_seq.tasks.classify.tokens import Tokeniser

    began, classes = time.perf_counter(), inputs.classes
    tokeniser = Tokeniser("", options.normalize_unicode)
    texts, truth = tokeniser(inputs.parts["train"].texts), classes.truth(inputs.parts["train"])
    weights = text_weights(truth, classes.weights(truth, options.class_weight))
    letters = texts.lengths.sum() <= planning._MOST_TOKENS_FOR_LETTERS
    grams = ngrams.Grams(options.ngrams or Options.ngrams, letters)
    distinct = distinct_rows(inputs.parts["train"].texts) if options.group_duplicates else None
    linear = ngrams.fitted(grams, texts, truth[:, :-1], weights / weights.mean(), distinct)
    found = Outcome("finished", seconds=time.perf_counter() - began)
    found.parameters = (len(linear.keys) + 1) * len(classes.labels)
    for name in inputs.parts.keys() - {"train"}:
        margins = linear.margins(tokeniser(inputs.parts[name].texts)).numpy()
        chances = calibration.probabilities(margins, classes.several)
        scores = Report(classes, inputs.parts[name], chances).metrics()
        found.metrics |= {f"{name}_{x}": scores[x] for x in ("accuracy", "macro_f1")}  # no loss
    return {"n-grams": found}
