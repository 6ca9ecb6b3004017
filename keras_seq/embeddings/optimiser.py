"""What GloVe's two optimisers share. Both take Stanford's AdaGrad steps, a diagonal at a time."""

from typing import Protocol

import numpy as np


class Optimiser(Protocol):
    # [parameters or accumulators, word or context, vocabulary, dim + 1], with the bias last
    state: np.ndarray

    @property
    def parameters(self) -> np.ndarray:
        """`state[0]`, without the accumulators."""

    def train(self, diagonal: int, rate: float) -> float:
        """Visit each pair of one diagonal of the tiles, and return the sum of their losses."""


def initialize_state(words: int, dim: int, seed: int) -> np.ndarray:
    state = np.ones((2, 2, words, dim + 1), np.float32)
    state[0] = (np.random.default_rng(seed).random(state.shape[1:], np.float32) - 0.5) / dim
    return state


def choose_diagonal(step: int, side: int, seed: int) -> int:
    """Each epoch visits the diagonals in an order of its own."""
    return int(np.random.default_rng([seed, step // side]).permutation(side)[step % side])


def sum_vectors(parameters: np.ndarray) -> np.ndarray:
    """The word vectors: each word's two vectors added, without the biases."""
    return parameters[:, :, :-1].sum(axis=0)
