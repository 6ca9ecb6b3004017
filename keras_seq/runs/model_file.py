"""Loads a run's `model.keras`, without running any code from it."""

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import keras

from keras_seq._compat import fresh_keras_names
from keras_seq.data.io.storage import check_zip
from keras_seq.errors import InputError
from keras_seq.training.random_state import forked_generators


def load_model(path: Path, aliases: Mapping[str, Any] | None = None) -> keras.Model:
    try:
        check_zip(path)
        with forked_generators(), fresh_keras_names():  # each new layer takes a seed and a name
            return keras.saving.load_model(path, aliases, compile=False, safe_mode=True)
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile) as error:
        if missing := re.findall(r"Could not locate \w+ '(.*?)'", str(error)):
            # A class that was not yet registered when it was saved is stored under its bare name.
            registered = keras.saving.get_custom_objects().values()
            by_name = {getattr(x, "__name__", None): x for x in registered}
            if missing[-1] in by_name and missing[-1] not in (aliases or {}):
                return load_model(path, {**(aliases or {}), missing[-1]: by_name[missing[-1]]})
            raise InputError(
                f"{path} needs {missing[-1]}, which is your own code. In Python, decorate that "
                "with keras.saving.register_keras_serializable and import it before "
                "keras_seq.load. The run's SavedModel, in export/1, works without it."
            ) from error
        if "safe_mode=False" in str(error):
            raise InputError(
                f"{path} holds a lambda, and keras_seq.load runs no stored code. Use the run's "
                "SavedModel or, if you trust the file, keras.saving.load_model(safe_mode=False)."
            ) from error
        raise InputError(
            f"Cannot open {path}: {str(error).partition(chr(10))[0][:300]} "
            "If the file is missing or damaged, resume the run to write it again."
        ) from error
