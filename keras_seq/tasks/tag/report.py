"""How a tagger did: its scores beside the baseline's, its confusions and some mistakes."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain, islice

from keras_seq._formatting import format_number, format_table, shorten
from keras_seq.data.tagged.schemes import (
    Scheme,
    are_span_tags,
    convert_tags,
    detect_scheme,
    find_units,
)
from keras_seq.data.tagged.sentence import Sentence
from keras_seq.tasks.base.class_report import format_class_scores
from keras_seq.tasks.base.evaluator import Report

_MAX_CONFUSIONS, _MAX_MISTAKES = 10, 8
_NAME_WIDTH, _CONTEXT_WORDS, _EXCERPT_WIDTH = 32, 4, 100

Tags = Sequence[Sequence[str]]


class _Scores:
    """Compares one tagger's tags with the true ones."""

    def __init__(self, sentences: Sequence[Sentence], predicted: Tags, scheme: Scheme) -> None:
        # By label: the spans or plain tags that are right, that were given, and that are true.
        self.hits, self.given, self.true = Counter[str](), Counter[str](), Counter[str]()
        self.mistakes: list[tuple[Sentence, int, str, str]] = []
        for sentence, tags in zip(sentences, predicted, strict=True):
            # The data may be in another scheme than the model.
            pairs = zip(*(convert_tags(x, scheme) for x in (sentence.tags, tags)), strict=True)
            self.mistakes += [(sentence, i, x, y) for i, (x, y) in enumerate(pairs) if x != y]
            true, given = (set(find_units(x, scheme)) for x in (sentence.tags, tags))
            for counts, found in (self.hits, true & given), (self.given, given), (self.true, true):
                counts.update(x.label for x in found)


class TagReport(Report):
    def __init__(
        self,
        sentences: Sequence[Sentence],
        predicted: Tags,
        known_words: Container[str],
        baseline: Tags | None = None,
        scheme: Scheme | None = None,
    ) -> None:
        """`known_words` are in lower case. `scheme` is the model's, or else the tags show it."""
        if scheme is None:
            tags = set(chain(*predicted, *(x.tags for x in sentences)))
            scheme = "bio" if are_span_tags(tags) else "plain"
        detect_scheme(sentences, scheme)  # refuses tags that the scheme cannot read
        self._has_spans = scheme != "plain"
        self._known = known_words
        self._words = sum(len(x.tokens) for x in sentences)
        self._unseen = sum(y.lower() not in known_words for x in sentences for y in x.tokens)
        self._model = _Scores(sentences, predicted, scheme)
        self._columns = {"model": self._measure(self._model)}
        if baseline is not None:
            self._columns["baseline"] = self._measure(_Scores(sentences, baseline, scheme))

    def _measure(self, scores: _Scores) -> dict[str, float]:
        unseen = sum(x.tokens[i].lower() not in self._known for x, i, _, _ in scores.mistakes)
        metrics = {
            "accuracy": 1 - len(scores.mistakes) / self._words,
            "unseen_accuracy": 1 - unseen / self._unseen if self._unseen else math.nan,
        }
        if self._has_spans:
            hits, given, true = scores.hits.total(), scores.given.total(), scores.true.total()
            metrics["span_f1"] = 2 * hits / max(given + true, 1)
            metrics["span_precision"] = hits / max(given, 1)
            metrics["span_recall"] = hits / max(true, 1)
        return metrics

    def metrics(self) -> dict[str, float]:
        baseline = self._columns.get("baseline", {})
        kept = {f"baseline_{x}": baseline[x] for x in ("accuracy", "span_f1") if x in baseline}
        return self._columns["model"] | kept

    def text(self, examples: bool = True) -> str:
        rows = [[f"{self._words:,} words, {self._unseen:,} unseen", *self._columns]]
        for name in self._columns["model"]:
            rows.append([name, *(format_number(x[name]) for x in self._columns.values())])
        mistakes = self._format_mistakes() if examples else ""
        sections = format_table(rows), self._format_labels(), self._format_confusions(), mistakes
        return "\n\n".join(filter(None, sections))

    def _format_labels(self) -> str:
        scores, labels = self._model, sorted(self._model.true | self._model.given)
        counts = scores.hits, scores.given, scores.true
        hits, given, true = ([x[label] for label in labels] for x in counts)
        unit, heading = ("spans", "type") if self._has_spans else ("words", "tag")
        return format_class_scores(labels, hits, given, true, unit, heading)

    def _format_confusions(self) -> str:
        counts = Counter(_describe(true, given) for _, _, true, given in self._model.mistakes)
        rows = [[pair, f"{count:,}"] for pair, count in counts.most_common(_MAX_CONFUSIONS)]
        return format_table([["commonest confusions", "words"], *rows]) if rows else ""

    def _format_mistakes(self) -> str:
        mistakes, lines = self._model.mistakes, []
        step = max(len(mistakes) // _MAX_MISTAKES, 1)  # from all over the data
        for sentence, index, true, given in islice(mistakes[::step], _MAX_MISTAKES):
            before = sentence.tokens[max(index - _CONTEXT_WORDS, 0) : index]
            word, *after = sentence.tokens[index : index + 1 + _CONTEXT_WORDS]
            excerpt = shorten(" ".join([*before, f"[{word}]", *after]), _EXCERPT_WIDTH)
            lines.append(f"{_describe(true, given)}: {excerpt}")
        return "\n".join(["some mistakes", *lines]) if lines else ""


def _describe(true: str, given: str) -> str:
    return f"{shorten(true, _NAME_WIDTH)} taken for {shorten(given, _NAME_WIDTH)}"
