"""Ranks the trials of a search, and says what they show."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas

from keras_seq._formatting import format_number, markdown_table
from keras_seq.model_selection.trial_result import TrialResult, to_cost, validation_key
from keras_seq.model_selection.tuning.search_space import CELL_PREFIX
from keras_seq.tasks.base.task import Metric

_MAX_ROWS = 5  # besides the defaults


def format_setting(value: Any) -> str:
    """0.01, not 0.0100."""
    if not isinstance(value, float):
        return str(value)
    text = format_number(value, digits=3)
    return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text


class TrialRanking:
    def __init__(self, results: list[TrialResult], metric: Metric, cells: Sequence[str]) -> None:
        """The first trials have the defaults: one for each of `cells`, or one if there are none."""
        self.results, self._metric, self._cells = results, metric, cells
        self._key = validation_key(metric)
        self._defaults = range(min(len(cells) or 1, len(results)))
        # A failure costs the most, so that the search keeps away from its settings.
        self._costs = [to_cost(result.score(metric), metric) for result in results]
        self._order = sorted(range(len(results)), key=self._costs.__getitem__)  # earlier wins ties
        self._finished = [number for number in self._order if results[number].finished]

    @property
    def best(self) -> int | None:
        return self._finished[0] if self._finished else None

    def history(self) -> list[tuple[dict[str, Any], float]]:
        return [(x.settings, cost) for x, cost in zip(self.results, self._costs, strict=True)]

    def table(self) -> pandas.DataFrame:
        names, records = self._setting_names(range(len(self.results))), []
        for number in self._order:
            result = self.results[number]
            records.append(
                {"trial": number, "status": result.status, self._key: result.score(self._metric)}
                | {name: result.settings.get(name) for name in names}
                | {"parameters": result.parameters, "training_seconds": result.seconds}
                | {"message": result.message}
            )
        return pandas.DataFrame(records).set_index("trial")

    def text(self) -> str:
        """A table of the best trials and the defaults, and the verdict."""
        numbers = dict.fromkeys([*self._finished[:_MAX_ROWS], *self._defaults])
        names = self._setting_names(sorted(numbers))
        rows = [["trial", self._key, *(name.removeprefix(CELL_PREFIX) for name in names)]]
        for number in numbers:
            title = f"{number} (defaults)" if number in self._defaults else str(number)
            settings = (self.results[number].settings.get(name, "") for name in names)
            rows.append([title, self._format_score(number), *map(format_setting, settings)])
        return f"{markdown_table(rows)}\n\n{self.verdict()}"

    def describe_trial(self, number: int) -> str:
        result = self.results[number]
        title = f"Trial {number}, the defaults" if number in self._defaults else f"Trial {number}"
        score = f"{self._key} {self._format_score(number)}" if result.finished else result.status
        if number and number == self.best:
            score += ", the best yet"
        settings = " ".join(
            f"{name.removeprefix(CELL_PREFIX)}={format_setting(value)}"
            for name, value in result.settings.items()
        )
        return f"{title}: {score} ({settings}) {result.message}".strip()

    def verdict(self) -> str:
        assert self.best is not None
        count, score = len(self._finished), f"{self._key} {self._format_score(self.best)}"
        default = next(number for number in self._order if number in self._defaults)
        defaults = f"defaults of {self._cells[default]}" if self._cells else "defaults"
        if self._finished == [default]:
            more = "Give more time or trials" if self.results[0].settings else "Fix fewer options"
            verdict = f"Only the {defaults} were scored, with {score}. {more}."
        elif self.best == default:
            verdict = f"The {defaults} are the best of {count} trials, with {score}."
        else:
            if self._cells:
                score += f" with {self.results[self.best].settings['cell']}"
            verdict = (
                f"The best of {count} trials has {score}, and the {defaults}: "
                f"{self._format_score(default)}. Each ran once, so a small lead may be luck: "
                "confirm it on test data."
            )
        if untried := self._cells[len(self.results) :]:
            verdict += f" The search ended before it tried {', '.join(untried)}."
        return verdict

    def explain_no_result(self) -> str:
        first = self.results[0]
        if first.status == "out of time":
            return (
                "The time ran out before the first trial ended. Raise minutes, or lower epochs, "
                "steps or trial_minutes."
            )
        return f"None of {len(self.results)} trials finished. Of the first: {first.message}"

    def _setting_names(self, numbers: Iterable[int]) -> list[str]:
        return list(dict.fromkeys(name for x in numbers for name in self.results[x].settings))

    def _format_score(self, number: int) -> str:
        result = self.results[number]
        return format_number(result.score(self._metric)) if result.finished else result.status
