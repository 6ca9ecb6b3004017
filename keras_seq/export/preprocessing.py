"""Makes the Python package that goes beside the ONNX model of a text task, from `standalone`."""

import importlib.util
import io
import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from keras_seq import standalone
from keras_seq.embeddings import unicode_tables
from keras_seq.standalone.tables import TABLES_FILE

PACKAGE = "preprocessing"
_IMPORT = re.compile(rb"^from \.(\w+) import", re.MULTILINE)


def make_files(
    main: ModuleType,
    rules: Mapping[str, Iterable[tuple[str, str]]],
    patterns: Mapping[str, str],
    **settings: Any,
) -> dict[str, bytes]:
    """The package's files, by their path in the export.

    Args:
        main: The module of `standalone` that becomes `__init__.py`.
        rules: Lists of RE2 patterns with their replacements, by name.
        patterns: Single RE2 patterns, by name.
        **settings: An array gets a file of its own, and the others go into the tables.
    """
    files = _collect_sources(main.__name__.rpartition(".")[2], "__init__.py")
    lower_case, final_sigma = unicode_tables.derive_case_tables()
    nfc_tables, unstable = unicode_tables.derive_nfc_tables()
    translated = {name: unicode_tables.translate_pattern(x) for name, x in patterns.items()}
    tables = nfc_tables | {
        "lower_case": lower_case,
        "patterns": translated | {"final_sigma": final_sigma, "unstable": unstable},
        "rules": {name: unicode_tables.translate_rules(x) for name, x in rules.items()},
    }
    for name, value in settings.items():
        if isinstance(value, np.ndarray):
            np.save(buffer := io.BytesIO(), value)
            files[f"{name}.npy"] = buffer.getvalue()
        else:
            tables[name] = value
    files[TABLES_FILE] = json.dumps(tables).encode()
    return {f"{PACKAGE}/{name}": content for name, content in files.items()}


@contextmanager
def import_package(folder: Path) -> Iterator[Any]:
    """The package that has just been written into `folder`. It leaves no module or bytecode."""
    name = f"_{PACKAGE}_{id(folder)}"
    spec = importlib.util.spec_from_file_location(name, folder / PACKAGE / "__init__.py")
    assert spec and spec.loader
    package = sys.modules[name] = importlib.util.module_from_spec(spec)
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        spec.loader.exec_module(package)
        yield package
    finally:
        sys.dont_write_bytecode = before
        for loaded in [x for x in sys.modules if x.partition(".")[0] == name]:
            del sys.modules[loaded]


def _collect_sources(module: str, file_name: str) -> dict[str, bytes]:
    """That of the module, and those of all that it imports."""
    files = {file_name: resources.files(standalone).joinpath(f"{module}.py").read_bytes()}
    for imported in map(bytes.decode, _IMPORT.findall(files[file_name])):
        files |= _collect_sources(imported, f"{imported}.py")
    return files
