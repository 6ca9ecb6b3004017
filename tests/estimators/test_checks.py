"""scikit-learn's own checks of an estimator."""

import gc

import numpy as np
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator
from sklearn.utils.validation import validate_data

from keras_seq.sklearn import SignalClassifier, SignalRegressor, TextClassifier


class TextsOfNumbers(TextClassifier):
    """The checks give only tables of numbers, and skip an estimator that takes texts."""

    def _check_inputs(self, X, reset):
        rows = np.floor(2 * validate_data(self, X, reset=reset, dtype=float)).astype(int)
        texts = [" ".join(f"c{at}v{x}".replace("-", "m") for at, x in enumerate(y)) for y in rows]
        return super()._check_inputs(texts, reset)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = True
        tags.input_tags.string = tags.input_tags.one_d_array = False
        return tags


QUICK = {"cell": "reservoir", "units": 32, "validation": 0}
ESTIMATORS = (
    TextsOfNumbers(**QUICK, dim=8, bidirectional=False),
    SignalClassifier(**QUICK),
    SignalRegressor(**QUICK),
)
# These train no model.
USUAL = {
    *("check_estimator_cloneable", "check_estimator_tags_renamed", "check_valid_tag_types"),
    *("check_estimator_repr", "check_no_attributes_set_in_init", "check_estimators_unfitted"),
    *("check_do_not_raise_errors_in_init_or_set_params", "check_mixin_order", "check_set_params"),
    *("check_get_params_invariance", "check_parameters_default_constructible", "check_fit1d"),
    *("check_complex_data", "check_estimators_empty_data_messages", "check_requires_y_none"),
    *("check_estimator_sparse_tag", "check_supervised_y_no_nan", "check_classifiers_one_label"),
    "check_classifiers_regression_target",
}


def list_checks():
    for estimator, check in (x for y in ESTIMATORS for x in estimator_checks_generator(y)):
        kind, name = type(estimator).__name__, check.func.__name__
        marks = [] if name in USUAL else [pytest.mark.slow]
        yield pytest.param(estimator, check, marks=marks, id=f"{kind}-{name}")


@pytest.mark.parametrize(("estimator", "check"), list(list_checks()))
def test_an_estimator_check(estimator, check, monkeypatch):
    if check.func.__name__ in USUAL:
        monkeypatch.setattr(gc, "collect", lambda: 0)  # it would take most of their time
    check(estimator)
