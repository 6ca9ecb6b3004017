"""Reads time series, and finds their step. docs/series.md describes the formats."""

from keras_seq.data.series.clock import Clock
from keras_seq.data.series.grid import Grid, on_grid
from keras_seq.data.series.loading import read_records
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.records import Records
from keras_seq.data.series.timing import parse_times
from keras_seq.data.series.zones import format_times

__all__ = [
    "Clock",
    "Grid",
    "Records",
    "SeriesReading",
    "format_times",
    "on_grid",
    "parse_times",
    "read_records",
]
