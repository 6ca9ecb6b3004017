"""Builds the model, the batches and the evaluator of a `handwriting` run."""

from functools import cached_property
from typing import Any

import numpy as np

from keras_seq.data.ink import Ink
from keras_seq.tasks.base.task import Setup
from keras_seq.tasks.handwriting.augmentation import InkAugmenter
from keras_seq.tasks.handwriting.frames import SAMPLING, TAP_SIZE
from keras_seq.tasks.handwriting.model import Design, InkModel
from keras_seq.tasks.handwriting.options import Options
from keras_seq.tasks.handwriting.predictor import InkRecogniser
from keras_seq.tasks.recognition.data import RecognitionSplits
from keras_seq.tasks.recognition.defaults import Size, choose_batch_size, choose_front_units
from keras_seq.tasks.recognition.evaluation import RecognitionEvaluator
from keras_seq.tasks.recognition.plan import Planner, make_recurrent_layers


class InkEvaluator(RecognitionEvaluator):
    def draw(self, axes: Any, record: Ink) -> None:
        for stroke in record.strokes:
            axes.plot(*stroke.T, ".-", color="#24292f", linewidth=1.3, markevery=[0], markersize=4)
        axes.set_aspect("equal", "datalim")
        axes.invert_yaxis()


class InkPlanner(Planner[Options]):
    predictor_class = InkRecogniser
    evaluator_class = InkEvaluator

    def __init__(self, data: RecognitionSplits, options: Options, setup: Setup) -> None:
        residual = data.mode == "symbol" and options.cell != "reservoir"
        if setup.pretrained:
            residual = setup.pretrained.design.residual
        super().__init__(data, options.with_defaults(residual=residual), setup)

    @cached_property
    def _taps(self) -> bool:
        """Size tells a tap from a symbol only if the data's symbols are much larger."""
        if self.pretrained:
            return self.pretrained.design.taps
        sizes = (np.ptp(np.concatenate(ink.strokes), axis=0).max() for ink in self.data.train)
        return bool(self.options.junk and np.quantile(list(sizes), 0.1) >= 5 * TAP_SIZE)

    def make_augmenter(self, records: list[Ink], junk: float = 0.0) -> InkAugmenter:
        return InkAugmenter(self.data.mode, records, junk, self._taps)

    def choose_size(self, frame_counts: np.ndarray) -> Size:
        is_large = frame_counts.sum() > (50_000 if self.options.readout == "ridge" else 400_000)
        return Size(
            units=128 if is_large else 64,
            layers=3 if self.data.mode == "text" else 2,
            batch_size=choose_batch_size(frame_counts, max_frames=2500, max_size=64),
        )

    def build_model(self, labels: list[str]) -> InkModel:
        return build_model(self.options, labels, self._taps)


def build_model(options: Options, labels: list[str], taps: bool = False) -> InkModel:
    """The options' defaults must be filled in."""
    assert options.mode and options.dropout is not None
    design = Design(
        labels,
        sampling=SAMPLING[options.mode]._asdict(),
        front=choose_front_units(options),
        dropout=float(options.dropout),
        ridge=options.readout == "ridge",
        rejects=bool(options.junk),
        taps=taps,
        residual=bool(options.residual),
    )
    model = InkModel(design._asdict(), make_recurrent_layers(options))
    model.build((None, None, 3))
    return model
