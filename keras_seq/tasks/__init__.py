"""Whole tasks, each a `run(data, **options)` from a file of sequences to a run folder.

Every `run` may raise:
    InputError: The data, an option or `out` cannot be used. Nothing has been written.
    DivergedError: The loss was not finite. The run holds the last good weights.
    KeyboardInterrupt: After Ctrl-C, once the run has been saved and exported.
"""

from typing import TYPE_CHECKING

from keras_seq import _startup
from keras_seq._process import preserve_random_state

with preserve_random_state():
    import rich.style  # noqa: F401, which draws from `random` as it loads

if TYPE_CHECKING:
    from keras_seq.tasks import (
        charlm,
        classify,
        forecast,
        glove,
        handwriting,
        irregular,
        signals,
        speech,
        tag,
        translate,
    )
    from keras_seq.tasks.base.registry import get, names, register

# Other packages add to these with an entry point of the same form.
BUILT_IN = {
    "charlm": "keras_seq.tasks.charlm.task:CharLM",
    "classify": "keras_seq.tasks.classify.task:Classify",
    "custom": "keras_seq.tasks.custom.task:Custom",
    "forecast": "keras_seq.tasks.forecast.task:Forecast",
    "glove": "keras_seq.tasks.glove.task:Glove",
    "handwriting": "keras_seq.tasks.handwriting.task:Handwriting",
    "irregular": "keras_seq.tasks.irregular.task:Irregular",
    "signals": "keras_seq.tasks.signals.task:SignalsTask",
    "speech": "keras_seq.tasks.speech.task:Speech",
    "tag": "keras_seq.tasks.tag.task:Tag",
    "translate": "keras_seq.tasks.translate.task:Translate",
}

# Written out, for type checkers.
__all__ = [
    "charlm",
    "classify",
    "forecast",
    "get",
    "glove",
    "handwriting",
    "irregular",
    "names",
    "register",
    "signals",
    "speech",
    "tag",
    "translate",
]

__getattr__, __dir__ = _startup.lazy(
    __name__,
    submodules=("base", *BUILT_IN),
    names=dict.fromkeys(("get", "names", "register"), ".base.registry"),
)
