"""Runs every benchmark for the CPU but those of faults, each in a process of its own."""

import subprocess
import sys
from pathlib import Path

LAYERS = "layer_speed", "other_cells", "masked_epoch", "step_memory", "worker_estimate"
RUNS = "generation", "start_up", "large_corpus", "time_to_loss", "charlm_cells", "long_runs"
WORDS = "glove_speed", "glove_scale", "classify_runs", "classify_peers", "classify_vectors"
INK = "handwriting_runs", "handwriting_unseen", "handwriting_epoch", "handwriting_tablets"
DEMO = "handwriting_new_writer", "recognition_junk"
SERIES = "reservoir_speed", "reservoir_accuracy", "forecast_runs", "irregular_runs"
SIGNALS = ("signals_runs",)
LANGUAGE = "tag_runs", "translate_runs", "speech_digits", "speech_speakers", "speech_strings"
OTHERS = (
    "forecast_competitions",
    "read_series",
    "classify_init",
    "classify_memory",
    "sklearn_folds",
    "delayed_recall",
    "litert_digits",
    "onnx_serving",
    "litert_length",
)

for name in (*LAYERS, *RUNS, *WORDS, *INK, *DEMO, *SERIES, *SIGNALS, *LANGUAGE, *OTHERS):
    subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
