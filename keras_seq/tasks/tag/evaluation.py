"""Scores a tagger's held-out sentences beside the baseline: each word's commonest tag."""

import math
from collections import Counter, defaultdict
from functools import cached_property

from keras_seq.data.io.storage import atomic_write
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.tag.report import TagReport

_RECALL_SHARE = 0.3  # of the shift in a span's log-odds, for each of its tokens


class TagEvaluator(Evaluator[TagReport]):
    unit = "sentences"
    is_calibrated = False  # each validation has set the bias of O anew

    def finish(self, folder: RunFolder) -> None:
        """Give more spans if the model is weak, since one raises F1 once its chance is F1 / 2."""
        if self.is_calibrated and self.predictor.graphs.tag_set.has_spans:
            model, f1 = self.predictor.keras_model, self.make_report("val").metrics()["span_f1"]
            shift = _RECALL_SHARE * math.log(2 / max(f1, 0.2) - 1)
            model.calibration.assign_sub([0, shift])
            with atomic_write(folder.model) as temporary:
                model.save(temporary)

    def make_report(self, part: str) -> TagReport:
        sentences = self.data.parts[part]
        commonest, default = self._baseline
        baseline = [[commonest.get(token, default) for token in x.tokens] for x in sentences]
        return self.predictor.make_report(sentences, baseline)

    @cached_property
    def _baseline(self) -> tuple[dict[str, str], str]:
        return find_commonest_tags(self.data.train)


def find_commonest_tags(sentences: list[Sentence]) -> tuple[dict[str, str], str]:
    """Each word's, and that of all words."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for sentence in sentences:
        for token, tag in zip(sentence.tokens, sentence.tags, strict=True):
            counts[token][tag] += 1
    ((default, _),) = Counter(tag for x in sentences for tag in x.tags).most_common(1)
    return {token: tags.most_common(1)[0][0] for token, tags in counts.items()}, default
