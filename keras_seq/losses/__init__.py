"""Losses on TensorFlow tensors. Each returns one value per sequence."""

import keras  # noqa: F401, first, because its import hook loads the modules below

from keras_seq.losses.ctc import ctc_loss
from keras_seq.losses.gaussian import jump_kl_loss, jump_likelihood_loss, prediction_loss

__all__ = ["ctc_loss", "jump_kl_loss", "jump_likelihood_loss", "prediction_loss"]
