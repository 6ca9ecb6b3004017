"""Validates a translator as it trains, and shows its translations in TensorBoard."""

import numpy as np

from keras_seq.embeddings.unigram import UNKNOWN
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.base.training_options import can_validate
from keras_seq.tasks.translate.data import PairSplits
from keras_seq.tasks.translate.predictor import Alignment, Translator
from keras_seq.tasks.translate.report import TranslationReport, format_translations

# How many pairs each look during training takes.
_PAIRS_FOR_LOSS, _PAIRS_FOR_BLEU, _PAIRS_SHOWN, _PAIRS_PLOTTED = 2000, 200, 8, 3
_MAX_PLOTTED_CHARACTERS, _MAX_PLOTTED_PIECES = 150, 60


class TranslatorEvaluator(Evaluator[TranslationReport]):
    """During training it uses a fixed sample of the validation pairs, or else of the training's."""

    unit = "pairs"

    def __init__(self, predictor: Translator, data: PairSplits) -> None:
        super().__init__(predictor, data)
        self._graphs = predictor.graphs
        pairs = data.val or data.train
        order = np.random.default_rng(0).permutation(len(pairs))[:_PAIRS_FOR_LOSS]
        self._sample = [pairs[row] for row in order]
        self._encoded = self._graphs.encode_pairs(self._sample)

    def can_validate(self) -> bool:
        pieces = np.concatenate(self._encoded.targets)
        return can_validate(int((pieces == UNKNOWN).sum()), len(pieces), "target pieces")

    def validate(self) -> float:
        scores = self._graphs.score_next_pieces(self._encoded, free_running=False)
        return scores["teacher_forced_loss"]

    def score_sample(self) -> dict[str, float]:
        pairs = self._sample[:_PAIRS_FOR_BLEU]
        exposure = self._graphs.score_exposure_bias(self._encoded.take(range(len(pairs))))
        translations = self.predictor.predict([pair.source for pair in pairs], beam=1)
        report = TranslationReport(pairs, translations)
        scores = {name: report.score(name) for name in ("bleu", "chrf")}
        return scores | {f"exposure/{name}": x for name, x in exposure.items()}

    def translate_sample(self) -> dict[str, str]:
        pairs = self._sample[:_PAIRS_SHOWN]
        translations = self.predictor.predict([pair.source for pair in pairs])
        return {"translations": format_translations(zip(pairs, translations, strict=True))}

    def plot_sample(self) -> dict[str, np.ndarray]:
        sources = [pair.source for pair in self._sample]
        sources.sort(key=lambda text: len(text) > _MAX_PLOTTED_CHARACTERS)  # those that fit first
        pictures = {}
        for number, text in enumerate(sources[:_PAIRS_PLOTTED], 1):
            alignment = self.predictor.attention(text[:_MAX_PLOTTED_CHARACTERS])
            pictures[f"attention/{number}"] = plot_attention(alignment)
        return pictures


def plot_attention(alignment: Alignment) -> np.ndarray:
    from matplotlib.figure import Figure  # slow to load

    from keras_seq.training.plots import escape_missing_glyphs, render_figure

    source, target = (
        [escape_missing_glyphs(piece.replace("▁", "_")) for piece in side]
        for side in (alignment.source, alignment.target[:_MAX_PLOTTED_PIECES])
    )
    size = 2.2 + 0.22 * len(source), 2 + 0.22 * len(target)
    figure = Figure(figsize=size, dpi=90, layout="constrained")
    axes = figure.add_subplot()
    axes.imshow(alignment.weights[:_MAX_PLOTTED_PIECES], cmap="Blues", vmin=0, aspect="auto")
    # Or matplotlib would read a piece's dollar signs as mathematics.
    axes.set_xticks(range(len(source)), source, rotation=90, parse_math=False, fontsize=9)
    axes.set_yticks(range(len(target)), target, parse_math=False, fontsize=9)
    axes.set(xlabel="source", ylabel="translation")
    return render_figure(figure)
