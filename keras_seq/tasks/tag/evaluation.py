"""Scores a tagger's held-out sentences beside the baseline: each word's commonest tag."""

from collections import Counter, defaultdict
from functools import cached_property

from keras_seq.data.tagged.sentence import Sentence
from keras_seq.tasks.base.evaluator import Evaluator
from keras_seq.tasks.tag.report import TagReport


class TagEvaluator(Evaluator[TagReport]):
    unit = "sentences"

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
