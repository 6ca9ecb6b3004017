"""Builds the model, the batches and the evaluator of a `speech` run."""

import statistics
from dataclasses import replace
from typing import Any

import numpy as np

from keras_seq.data.audio import Clip
from keras_seq.tasks.base.task import Setup
from keras_seq.tasks.recognition.data import RecognitionSplits
from keras_seq.tasks.recognition.defaults import Size, choose_batch_size, choose_front_units
from keras_seq.tasks.recognition.evaluation import RecognitionEvaluator
from keras_seq.tasks.recognition.model import RecognitionModel
from keras_seq.tasks.recognition.options import HELD_OUT_PARTS
from keras_seq.tasks.recognition.plan import Planner, make_recurrent_layers
from keras_seq.tasks.speech import frames
from keras_seq.tasks.speech.augmentation import SoundAugmenter
from keras_seq.tasks.speech.model import Design, SoundModel
from keras_seq.tasks.speech.options import Options
from keras_seq.tasks.speech.predictor import SpeechRecogniser
from keras_seq.training.summary_writer import SummaryWriter

_MAX_DEFAULT_RATE = 16_000  # speech has little energy above 8 kHz
_LARGE_SET = 1_000_000  # frames, of which an hour has 120,000
_MAX_MISTAKES = 8  # to play
_MAX_SECONDS = 30  # shown or played of each clip


class SpeechEvaluator(RecognitionEvaluator):
    """Shows held-out clips in TensorBoard, as spectrograms and as audio."""

    def draw(self, axes: Any, record: Clip) -> None:
        framing = frames.Framing(self.predictor.keras_model.design.rate)
        (sound,) = self.predictor.network.preprocess([record])
        sound = framing.pad_to_one_frame(sound[: _MAX_SECONDS * framing.rate])
        decibels = 10 * np.log10(frames.compute_mel_power(sound, framing).numpy().T + 1e-20)
        axes.imshow(decibels, "magma", aspect="auto", origin="lower", vmin=decibels.max() - 60)

    def plot(self, writer: SummaryWriter, step: int) -> None:
        super().plot(writer, step)
        if not writer.examples:
            return
        for part, report in self.reports.items():
            for rank, row in enumerate(report.mistakes[:_MAX_MISTAKES], 1):
                clip = report.records[row]
                caption = f"{clip.label!r} heard as {report.readings[row]!r}\n{clip.place}"
                samples = clip.samples[: _MAX_SECONDS * clip.rate]
                writer.audio(step, f"mistakes/{part}/{rank}", samples, clip.rate, caption)


class SpeechPlanner(Planner[Options]):
    predictor_class = SpeechRecogniser
    evaluator_class = SpeechEvaluator

    def __init__(self, data: RecognitionSplits, options: Options, setup: Setup) -> None:
        rates = sorted(clip.rate for clip in data.train)
        # Nine clips in ten should fill every mel band. A few at a low rate must not decide it.
        self._rate = int(options.model_rate or min(rates[len(rates) // 10], _MAX_DEFAULT_RATE))
        self._commonest_rate = statistics.mode(rates)
        super().__init__(data, replace(options, model_rate=self._rate), setup)

    def make_augmenter(self, records: list[Clip], junk: float = 0.0) -> SoundAugmenter:
        return SoundAugmenter(self._rate, not self.options.bidirectional, records, junk)

    def choose_size(self, frame_counts: np.ndarray) -> Size:
        batch_size = choose_batch_size(frame_counts, max_frames=1200, max_size=32)
        if frame_counts.sum() > _LARGE_SET:
            return Size(192, 3 if self.data.mode == "text" else 2, batch_size)
        return Size(96 if self.options.bidirectional else 128, 2, batch_size)

    def build_model(self, labels: list[str]) -> SoundModel:
        return build_model(self.options, labels, self._commonest_rate)

    def describe(self, train: list[Clip], model: RecognitionModel) -> list[str]:
        minutes = sum(clip.seconds for clip in self.data.train) / 60
        notes = [
            f"Sound: {minutes:,.1f} minutes to train on, at {self._rate:,} samples a second",
            *super().describe(train, model),
        ]
        speakers = self.reader.people(self.data.train)
        for part, option in HELD_OUT_PARTS.items():
            if speakers & self.reader.people(self.data.parts.get(part, [])):
                notes.append(
                    f"The {option} clips share speakers with training, so a new voice will score "
                    f"lower. {option}_speakers measures that."
                )
        return notes


def build_model(options: Options, labels: list[str], given_rate: int) -> SoundModel:
    """The options' defaults must be filled in."""
    assert options.model_rate and options.dropout is not None
    design = Design(
        labels,
        text=options.mode == "text",
        rate=options.model_rate,
        given_rate=given_rate,
        causal=not options.bidirectional,
        front=choose_front_units(options),
        dropout=float(options.dropout),
        ridge=options.readout == "ridge",
        rejects=bool(options.junk),
    )
    model = SoundModel(design._asdict(), make_recurrent_layers(options))
    model.build((None, None))
    return model
