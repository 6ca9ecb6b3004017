"""scikit-learn estimators, whose parameters are the options of `classify` and `signals`.

from keras_seq.sklearn import TextClassifier

scores = cross_val_score(TextClassifier(cell="lstm"), texts, labels)
"""

from typing import TYPE_CHECKING, Any

from keras_seq import _startup
from keras_seq._extras import import_optional

if TYPE_CHECKING:
    from keras_seq.sklearn.signals import SignalClassifier, SignalRegressor
    from keras_seq.sklearn.text import TextClassifier

__all__ = ["SignalClassifier", "SignalRegressor", "TextClassifier"]

_find, __dir__ = _startup.lazy(
    __name__,
    submodules=(),
    names={
        "SignalClassifier": ".signals",
        "SignalRegressor": ".signals",
        "TextClassifier": ".text",
    },
)


def __getattr__(name: str) -> Any:
    # Not on import, since `help(keras_seq)` imports this package.
    if name in __all__:
        import_optional("sklearn", "sklearn", name)
    return _find(name)
