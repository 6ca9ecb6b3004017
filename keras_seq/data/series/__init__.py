"""Reads time series, and finds their frequency. docs/series.md describes the formats."""

from keras_seq.data.series.grid import Clock, Grid, drop_closed_rows, fit_grid
from keras_seq.data.series.loading import read_records, read_series
from keras_seq.data.series.reading import SeriesReading
from keras_seq.data.series.records import Records
from keras_seq.data.series.times import parse_times
from keras_seq.data.tables.zones import format_times

__all__ = [
    "Clock",
    "Grid",
    "Records",
    "SeriesReading",
    "drop_closed_rows",
    "fit_grid",
    "format_times",
    "parse_times",
    "read_records",
    "read_series",
]
