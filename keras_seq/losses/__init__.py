"""Losses on TensorFlow tensors, each with one value a sequence."""

from keras_seq._startup import load_keras

load_keras()

from keras_seq.losses.ctc import ctc_loss
from keras_seq.losses.gaussian import jump_kl_loss, jump_likelihood_loss, prediction_loss

__all__ = ["ctc_loss", "jump_kl_loss", "jump_likelihood_loss", "prediction_loss"]
