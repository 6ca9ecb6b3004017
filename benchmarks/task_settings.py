"""Importing this first loads TensorFlow as a task does: with oneDNN, and without its notices."""

from keras_seq._startup import load_keras

load_keras()
