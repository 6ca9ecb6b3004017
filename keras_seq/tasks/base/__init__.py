"""What a task is made of, and what all tasks share. docs/own-task.md writes one from these."""

from typing import TYPE_CHECKING

from keras_seq import _startup

if TYPE_CHECKING:
    from keras_seq.data.io.lines import file_lines
    from keras_seq.export.checking import Pair
    from keras_seq.export.exporter import Exporter
    from keras_seq.tasks.base.cell_options import CellOptions
    from keras_seq.tasks.base.evaluator import Evaluator, Report
    from keras_seq.tasks.base.fine_tuning import InitOptions, copy_weights
    from keras_seq.tasks.base.flags import Flag
    from keras_seq.tasks.base.inspection import Inspection
    from keras_seq.tasks.base.options import RandomSplitOptions
    from keras_seq.tasks.base.predictions import Predictions
    from keras_seq.tasks.base.predictor import Predictor
    from keras_seq.tasks.base.presets import Preset
    from keras_seq.tasks.base.search_space import Around, Between, OneOf
    from keras_seq.tasks.base.sequences import Sequences, ShuffledBatches
    from keras_seq.tasks.base.splits import Splits, split_examples
    from keras_seq.tasks.base.task import Baseline, Metric, Plan, Task
    from keras_seq.tasks.base.view import View

__all__ = [
    "Around",
    "Baseline",
    "Between",
    "CellOptions",
    "Evaluator",
    "Exporter",
    "Flag",
    "InitOptions",
    "Inspection",
    "Metric",
    "OneOf",
    "Pair",
    "Plan",
    "Predictions",
    "Predictor",
    "Preset",
    "RandomSplitOptions",
    "Report",
    "Sequences",
    "ShuffledBatches",
    "Splits",
    "Task",
    "View",
    "copy_weights",
    "file_lines",
    "split_examples",
]

__getattr__, __dir__ = _startup.lazy(
    __name__,
    submodules=(),
    names={
        "Around": ".search_space",
        "Baseline": ".task",
        "Between": ".search_space",
        "CellOptions": ".cell_options",
        "Evaluator": ".evaluator",
        "Exporter": "keras_seq.export.exporter",
        "Flag": ".flags",
        "InitOptions": ".fine_tuning",
        "Inspection": ".inspection",
        "Metric": ".task",
        "OneOf": ".search_space",
        "Pair": "keras_seq.export.checking",
        "Plan": ".task",
        "Predictions": ".predictions",
        "Predictor": ".predictor",
        "Preset": ".presets",
        "RandomSplitOptions": ".options",
        "Report": ".evaluator",
        "Sequences": ".sequences",
        "ShuffledBatches": ".sequences",
        "Splits": ".splits",
        "Task": ".task",
        "View": ".view",
        "copy_weights": ".fine_tuning",
        "file_lines": "keras_seq.data.io.lines",
        "split_examples": ".splits",
    },
)
