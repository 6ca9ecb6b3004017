"""Reads time series, and finds their step. docs/series.md describes the formats."""

from keras_seq.data.series.clock import Clock
from keras_seq.data.series.dates import format_times
from keras_seq.data.series.grid import Grid, on_grid
from keras_seq.data.series.loading import parse_times, read_records
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.records import Records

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
