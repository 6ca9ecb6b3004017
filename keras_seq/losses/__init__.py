"""Losses on TensorFlow tensors, each with one value a sequence."""

import keras  # noqa: F401, first, since loading it imports the modules below

from keras_seq.losses.ctc import ctc_loss
from keras_seq.losses.gaussian import jump_kl_loss, jump_likelihood_loss, prediction_loss

__all__ = ["ctc_loss", "jump_kl_loss", "jump_likelihood_loss", "prediction_loss"]
