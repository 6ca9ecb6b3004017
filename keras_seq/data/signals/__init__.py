"""Reads sequences of numbers with their targets. docs/signal-files.md describes the formats."""

from keras_seq.data.signals.loading import read_signals
from keras_seq.data.signals.reading import SignalReading
from keras_seq.data.signals.signal import Signals

__all__ = ["SignalReading", "Signals", "read_signals"]
