"""Lets the training loop drive either GloVe optimiser. A step is one diagonal of the tiles."""

from collections.abc import Sequence

import keras
import numpy as np

from keras_seq.embeddings.counts import Counts
from keras_seq.embeddings.keras_optimiser import KerasOptimiser
from keras_seq.embeddings.model import GloveModel, join_vocabulary
from keras_seq.embeddings.numba_optimiser import NumbaOptimiser
from keras_seq.embeddings.optimiser import Optimiser, choose_diagonal, initialize_state
from keras_seq.embeddings.settings import GloveLoss
from keras_seq.embeddings.tiles import Tiles
from keras_seq.tasks.base.fine_tuning import copy_weights
from keras_seq.tasks.glove.options import Options
from keras_seq.training.job import StepResult
from keras_seq.training.workers import Workers

_KNOWN_WORD_RATE = 0.1  # in fine-tuning, as a share of a new word's


class GloveLearner:
    variables: Sequence[keras.Variable] = ()

    def __init__(self, model: GloveModel, tiles: Tiles, options: Options) -> None:
        assert options.x_max
        self.model = model
        self.steps_per_epoch = tiles.side
        self._seed = options.seed
        loss = GloveLoss(options.x_max, options.alpha)
        state = initialize_state(len(model.words), model.dim, options.seed)
        self._optimiser: Optimiser = (
            KerasOptimiser(tiles, loss, state, model, options.batch_size)
            if options.optimizer == "keras"
            else NumbaOptimiser(tiles, loss, state, options.threads)
        )
        self._sizes = np.array([np.ptp(tiles.diagonal(index)) for index in range(tiles.side)])
        self._last = np.zeros((tiles.side, 2))  # each diagonal's latest loss and pairs

    @property
    def loss(self) -> float:
        """The mean over the last epoch, as Stanford's trainer reports it."""
        total, pairs = self._last.sum(axis=0)
        return float(total / pairs) if pairs else np.nan

    @property
    def states(self) -> list[np.ndarray]:
        return [self._optimiser.state, self._last]

    @states.setter
    def states(self, states: list[np.ndarray]) -> None:
        self._optimiser.state, self._last = states

    def run_step(self, step: int, rate: float, workers: Workers) -> StepResult:
        diagonal = choose_diagonal(step, self.steps_per_epoch, self._seed)
        pairs = self._sizes[diagonal]
        self._last[diagonal] = self._optimiser.train(diagonal, rate), pairs
        # Over the epoch, since the diagonal that pairs each word with itself is an outlier.
        loss = self.loss if self._last[:, 1].any() else None
        return StepResult(loss, float(pairs), np.zeros(0))

    def sync_model_weights(self) -> None:
        self.model.set_weights(list(self._optimiser.parameters))


class FineTuningLearner(GloveLearner):
    """Trains the rows of the words that were counted, which are some of the model's."""

    def __init__(
        self, model: GloveModel, counts: Counts, options: Options, pretrained: GloveModel
    ) -> None:
        counted = GloveModel(join_vocabulary(counts.words), model.dim)
        super().__init__(counted, counts.tiles, options)
        self.model = model
        copy_weights(pretrained, model)
        row_of = {word: row for row, word in enumerate(model.words)}
        self._rows = np.array([row_of[word] for word in counts.words])
        state, known = self._optimiser.state, self._rows < len(pretrained.words)
        state[0][:, known] = [table[self._rows[known]] for table in model.get_weights()]
        # The biases keep their rate, since they have to follow the size of the new text.
        state[1, :, known, :-1] = _KNOWN_WORD_RATE**-2
        self._optimiser.state = state

    def sync_model_weights(self) -> None:
        tables = np.array(self.model.get_weights())
        tables[:, self._rows] = self._optimiser.parameters
        self.model.set_weights(list(tables))
