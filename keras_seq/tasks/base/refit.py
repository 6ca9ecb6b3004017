"""The options of a refit: a last, short training that has the validation data too."""

from dataclasses import replace
from typing import NamedTuple, TypeVar

from keras_seq.tasks.base.options import RunOptions

OptionsT = TypeVar("OptionsT", bound=RunOptions)


class Refit(NamedTuple):
    """Its steps and its learning rate, as shares of the main training's."""

    steps: float
    rate: float

    def make_main_options(self, options: OptionsT, refits: object) -> OptionsT:
        """If the run `refits`, a budget of minutes covers that too."""
        if not (refits and options.minutes):
            return options
        return replace(options, minutes=options.minutes / (1 + self.steps))

    def make_options(self, options: OptionsT, main_steps: int) -> OptionsT:
        assert options.learning_rate
        return replace(
            options,
            epochs=None,
            minutes=None,
            steps=max(1, round(self.steps * main_steps)),
            seed=options.seed + 1,
            learning_rate=self.rate * options.learning_rate,
        )
