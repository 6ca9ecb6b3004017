"""Ranks the trials of a search, and says what they show."""

import math
from typing import Any

import pandas

from keras_seq.tasks.choosing.outcome import Outcome
from keras_seq.tasks.choosing.tables import markdown
from keras_seq.tasks.choosing.yardstick import higher_is_better
from keras_seq.tasks.tuning.space import OF_THE_CELL

_SHOWN = 5  # trials, besides the defaults


def folder_of(number: int) -> str:
    return f"trial-{number}"


def brief(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


class Results:
    def __init__(self, outcomes: list[Outcome], metric: str) -> None:
        self.outcomes, self._key = outcomes, f"val_{metric}"
        sign = -1 if higher_is_better(metric) else 1
        self._costs = [sign * x.metrics[self._key] if x.finished else math.inf for x in outcomes]
        self._order = sorted(range(len(outcomes)), key=self._costs.__getitem__)  # earlier wins ties

    @property
    def begun(self) -> bool:
        return len(self.outcomes) > 1 or any(
            x.status in ("finished", "diverged") for x in self.outcomes
        )

    @property
    def best(self) -> int | None:
        return next((x for x in self._order if self.outcomes[x].finished), None)

    def history(self) -> list[tuple[dict[str, Any], float]]:
        """A failure costs the most, so that the search keeps away from its settings."""
        return [(x.settings, y) for x, y in zip(self.outcomes, self._costs, strict=True)]

    def table(self) -> pandas.DataFrame:
        rows = [
            {"trial": number, "status": x.status, self._key: x.metrics.get(self._key, math.nan)}
            | x.settings
            | {"parameters": x.parameters, "training_seconds": x.seconds, "message": x.message}
            for number, x in ((number, self.outcomes[number]) for number in self._order)
        ]
        return pandas.DataFrame(rows).set_index("trial")

    def line(self, number: int) -> str:
        outcome = self.outcomes[number]
        settings = " ".join(f"{x}={y}" for x, y in self._settings(number).items())
        best = ", the best yet" * (number == self.best and number > 0)
        said = f"{self._key} {self._score(number)}{best}" if outcome.finished else outcome.status
        title = f"Trial {number}" + ", the defaults" * (not number)
        return f"{title}: {said} ({settings}) {outcome.message}".strip()

    def text(self) -> str:
        shown = [x for x in self._order[:_SHOWN] if self.outcomes[x].finished]
        rows = [["trial", self._key, *self._settings(0)]]
        for number in dict.fromkeys([*shown, 0]):
            title = f"{number}" + " (defaults)" * (not number)
            rows.append([title, self._score(number), *self._settings(number).values()])
        return f"{markdown(rows)}\n\n{self.verdict()}"

    def verdict(self) -> str:
        assert self.best is not None
        count = sum(x.finished for x in self.outcomes)
        score = f"{self._key} {self._score(self.best)}"
        if len(self.outcomes) == 1 or (count == 1 and not self.best):
            more = "Give more time or trials" if self.outcomes[0].settings else "Fix fewer options"
            return f"Only the defaults were scored, with {score}. {more}."
        if not self.best:
            return f"The defaults are the best of {count} trials, with {score}."
        return (
            f"The best of {count} trials has {score}, and the defaults: {self._score(0)}. Each ran "
            "once, so a small lead may be luck: confirm it on test data."
        )

    def why_none_finished(self) -> str:
        first = self.outcomes[0]
        if first.status == "out of time":
            return (
                "The time ran out before the first trial ended. Raise minutes, or lower epochs, "
                "steps or trial_minutes."
            )
        return f"None of {len(self.outcomes)} trials finished. Of the first: {first.message}"

    def _settings(self, number: int) -> dict[str, str]:
        own = self.outcomes[number].settings
        names = (x for x in self.outcomes[0].settings if x in own)
        return {name.removeprefix(OF_THE_CELL): brief(own[name]) for name in names}

    def _score(self, number: int) -> str:
        outcome = self.outcomes[number]
        return f"{outcome.metrics[self._key]:.4g}" if outcome.finished else outcome.status
