"""Imports optional libraries, and says how to install one that is missing."""

import re
import shutil
import sys
import tomllib
from contextlib import suppress
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from packaging.requirements import Requirement

from keras_seq.errors import InputError

_NAME = "keras-seq"
_PROJECT_FILE = Path(__file__).parents[1] / "pyproject.toml"
# The extra "gpu" is the only one that leaves a platform out.
_WITHOUT_CUDA = "For an NVIDIA GPU, use Linux on x86-64, which on Windows means WSL 2."


def import_optional(module: str, extra: str, purpose: str) -> ModuleType:
    """Import `module`, or raise an `InputError` that says how to install it for `purpose`."""
    for library in _read_requirements(extra):
        with suppress(metadata.PackageNotFoundError):  # it may have another name, as for a GPU
            if not library.specifier.contains(version := metadata.version(library.name), True):
                raise InputError(
                    f"{purpose} needs {library.name}{library.specifier}, and {version} is "
                    f"installed. {install_advice(extra)}"
                )
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:
            raise
        raise InputError(
            f"{purpose} needs {error.name}, which is not installed. {install_advice(extra)}"
        ) from error


def install_advice(extra: str) -> str:
    """The end of a message: the command that installs the extra, or what to do instead.

    The command names the extra's libraries themselves, since keras-seq is on no package index.
    """
    names, arguments = [], []
    for library in _read_requirements(extra):
        marker, library.marker = library.marker, None
        names.append(library.name + "".join(f"[{x}]" for x in library.extras))
        if marker and not marker.evaluate({"extra": extra}):
            return f"There is no {names[-1]} for this platform. {_WITHOUT_CUDA}"
        arguments.append(f'"{library}"')  # double quotes are the only ones that every shell knows
    return f"To install {' and '.join(names)}, run: {_find_install_command()} {' '.join(arguments)}"


def _read_requirements(extra: str) -> list[Requirement]:
    """Read the extra from pyproject.toml in a clone, whose metadata may be stale or absent."""
    if _PROJECT_FILE.is_file():
        project = tomllib.loads(_PROJECT_FILE.read_text(encoding="utf-8")).get("project", {})
        if project.get("name") == _NAME:
            return [Requirement(x) for x in project["optional-dependencies"][extra]]
    listed = [Requirement(x) for x in metadata.requires(_NAME) or ()]
    return [x for x in listed if f'extra == "{extra}"' in str(x.marker)]


def _find_install_command() -> str:
    """The command for this interpreter. The `pip` on the PATH may belong to another."""
    python = sys.executable or "python"
    if not re.fullmatch(r"[\w./:\\-]+", python):
        python = f'"{python}"'
    if find_spec("pip"):
        return f"{python} -m pip install"
    if shutil.which("uv"):
        return f"uv pip install --python {python}"
    return f"pip --python {python} install"
