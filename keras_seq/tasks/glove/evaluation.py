"""Scores a `glove` run's vectors on analogies and rated pairs, and shows some neighbours."""

from dataclasses import replace

from keras_seq.tasks.base.evaluator import Evaluator, Report
from keras_seq.tasks.glove.data import GloveSplits
from keras_seq.tasks.glove.learner import GloveLearner
from keras_seq.tasks.glove.predictor import GloveVectors
from keras_seq.training.summary_writer import SummaryWriter

_PROJECTOR_WORDS = 10_000  # TensorBoard's projector lays out no more than this
_LOGGED_WORDS, _PRINTED_WORDS, _NEIGHBOURS = 20, 5, 7
_ANALOGIES_FOR_CURVE = 500


class GloveEvaluator(Evaluator[Report]):
    def __init__(self, predictor: GloveVectors, data: GloveSplits, learner: GloveLearner) -> None:
        super().__init__(predictor, data)
        self._learner = learner

    @property
    def parts(self) -> list[str]:
        return list(self.data.parts)

    def make_report(self, part: str) -> Report:
        if part == "train":
            return Report({"loss": self._learner.loss})
        return Report(self.predictor.evaluate(self.data.parts[part]))

    def score_sample(self) -> dict[str, float]:
        """The validation metrics of the vectors so far, on some of the analogies."""
        questions = self.data.parts["val"]
        analogies = questions.analogies[:: len(questions.analogies) // _ANALOGIES_FOR_CURVE + 1]
        vectors = GloveVectors(self.predictor.keras_model)  # the predictor would keep these
        scores = vectors.evaluate(replace(questions, analogies=analogies))
        return {name: x for name, x in scores.items() if not name.endswith("coverage")}

    def log(self, writer: SummaryWriter, step: int) -> str:
        words = self.predictor.words[:_PROJECTOR_WORDS]
        writer.projector("vectors", words, self.predictor.vectors[:_PROJECTOR_WORDS])
        # From the more frequent half, but without the most frequent words, which say little.
        first, stride = len(words) // 50, max(1, len(words) // _LOGGED_WORDS // 2)
        lines = []
        for word in words[first::stride][:_LOGGED_WORDS]:
            neighbours = dict(self.predictor.most_similar(word, _NEIGHBOURS))
            lines.append(f"{word}: {' '.join(neighbours)}")
        writer.text(step, "neighbours", "\n".join(lines))
        return "\n".join(["Nearest words:", *lines[:_PRINTED_WORDS]])
