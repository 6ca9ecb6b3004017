import numpy as np
import pytest

from keras_seq.embeddings import numba_optimiser
from keras_seq.embeddings.count_files import read_counts
from keras_seq.embeddings.keras_optimiser import KerasOptimiser
from keras_seq.embeddings.model import GloveModel, join_vocabulary
from keras_seq.embeddings.numba_optimiser import NumbaOptimiser
from keras_seq.embeddings.settings import GloveLoss

WORDS, DIM, COST, LEARNING_RATE = 70, 20, GloveLoss(x_max=5, alpha=0.6), 0.07


@pytest.fixture(scope="module")
def counts():
    random = np.random.default_rng(0)
    matrix = random.lognormal(0.5, 1.5, (WORDS, WORDS)) * (random.random((WORDS, WORDS)) < 0.7)
    return read_counts(matrix, [f"w{index}" for index in range(WORDS)], 1.0, "utf-8")


def random_state():
    random, shape = np.random.default_rng(1), (2, WORDS, DIM + 1)
    return np.array([random.normal(0, 0.3, shape), random.uniform(1, 3, shape)], np.float32)


def by_the_formula(records, state):
    (words, contexts), (word_sums, context_sums) = state = state.astype(float)
    rates, total = np.append(np.full(DIM, LEARNING_RATE), 1), 0
    for i, j, x in records.tolist():
        w, c = words[i - 1], contexts[j - 1]
        error = w[:-1] @ c[:-1] + w[-1] + c[-1] - np.log(x)
        weight = min(1, (x / COST.x_max) ** COST.alpha)
        total += weight * error**2 / 2
        steps = [rates * weight * error * np.append(other[:-1], 1) for other in (c, w)]
        for row, sums, step in zip(
            (w, c), (word_sums[i - 1], context_sums[j - 1]), steps, strict=True
        ):
            row -= step / np.sqrt(sums)
            sums += step**2
    return total, state


def keras_optimiser(counts, batch):
    model = GloveModel(join_vocabulary(counts.words), DIM)
    return KerasOptimiser(counts.tiles, COST, random_state(), model, batch)


@pytest.mark.parametrize("kind", ["numba", "keras"])
def test_an_epoch_follows_the_formula(counts, kind):
    tiles = counts.tiles
    numba = kind == "numba"
    optimiser = (
        NumbaOptimiser(tiles, COST, random_state(), 2) if numba else keras_optimiser(counts, 1)
    )
    total = sum(optimiser.train(index, LEARNING_RATE) for index in range(tiles.side))
    expected, state = by_the_formula(tiles.read(0, len(tiles)), random_state())
    assert total == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(optimiser.state, state, rtol=2e-3, atol=2e-4)
    np.testing.assert_array_equal(optimiser.parameters, optimiser.state[0])


def test_minibatches_reach_the_cost_of_single_pairs(counts):
    costs = []
    for one in (
        NumbaOptimiser(counts.tiles, COST, random_state(), 1),
        keras_optimiser(counts, None),
    ):
        costs.append([sum(one.train(x, LEARNING_RATE) for x in range(16)) for _ in range(12)])
    assert costs[0][-1] < costs[0][0] / 2
    assert costs[1][-1] == pytest.approx(costs[0][-1], rel=0.1)


def test_threads_share_no_row_and_so_change_nothing(counts, monkeypatch):
    monkeypatch.setattr(numba_optimiser, "_PAIRS_PER_READ", 8)
    tiles, states = counts.tiles, []
    for index in range(tiles.side):
        starts = tiles.diagonal(index)
        parts = list(map(tiles.read, starts[:-1], starts[1:]))
        for column in ("word", "context"):
            owned = [set(part[column]) for part in parts]
            assert sum(map(len, owned)) == len(set().union(*owned))
    for threads in (1, 5):
        optimiser = NumbaOptimiser(tiles, COST, random_state(), threads)
        for index in range(tiles.side):
            optimiser.train(index, LEARNING_RATE)
        states.append(optimiser.state)
    np.testing.assert_array_equal(*states)
