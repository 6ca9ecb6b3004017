"""Reads the data that the export has written beside this file."""

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

TABLES_FILE = "tables.json"
_FOLDER = Path(__file__).resolve().parent


@cache
def load_tables() -> dict[str, Any]:
    return json.loads((_FOLDER / TABLES_FILE).read_bytes())


@cache
def load_array(name: str) -> np.ndarray:
    return np.load(_FOLDER / f"{name}.npy", allow_pickle=False)
