"""Exports a stored run, as a SavedModel, for LiteRT or in ONNX."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from keras_seq._extras import import_optional
from keras_seq.data.io.files import require_path
from keras_seq.data.io.storage import check_writable
from keras_seq.data.io.tfds import is_tfds
from keras_seq.errors import InputError, check_choice
from keras_seq.export.examples import MAX_USER_EXAMPLES
from keras_seq.export.exporter import CHECK_FILE, Exporter
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.loading import Device, load
from keras_seq.tasks.base.registry import task_of_run
from keras_seq.tasks.base.task import Task

Format: TypeAlias = Literal["savedmodel", "litert", "onnx"]
Quantise: TypeAlias = Literal["int8", "float16"]

_WRITTEN = {
    "savedmodel": {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"},
    "litert": {"model.tflite", "model.json"},
    "onnx": {"model.onnx", "model.json"},
}
_RUNTIMES = {"litert": ("LiteRT", ["ai_edge_litert"]), "onnx": ("ONNX", ["onnx", "onnxruntime"])}


def export(
    run: str | os.PathLike[str],
    format: Format = "savedmodel",
    *,
    quantise: Quantise | None = None,
    out: str | os.PathLike[str] | None = None,
    examples: Any = None,
    encoding: str = "utf-8",
    device: Device = "auto",
) -> Path:
    """Write a run's model for deployment, and return its folder. `export("runs/pen", "litert")`.

    The export is compared with the model first, and replaces an earlier one only if they agree.

    Args:
        run: The run folder.
        format: "savedmodel", "litert" for `model.tflite`, or "onnx" for `model.onnx`.
        quantise: For LiteRT, store the network's matrices as "int8" or "float16".
        out: The folder to write. By default `export/1`, `export/litert` or `onnx` in the run.
        examples: Data as for `evaluate`, to compare on. By default made-up inputs.
        encoding: How the files of `examples` are encoded.
        device: Where the model runs for the comparison, as for `load`.

    Raises:
        InputError: The run has no such export, or the export does not answer as the model does.
    """
    return export_with_check(run, format, quantise, out, examples, encoding, device)[0]


def export_with_check(
    run: str | os.PathLike[str],
    format: Format,
    quantise: Quantise | None,
    out: str | os.PathLike[str] | None,
    examples: Any,
    encoding: str,
    device: Device,
) -> tuple[Path, dict[str, Any]]:
    folder = RunFolder(run)
    task = task_of_run(folder.path, folder.read().task)
    _check_request(folder, task, format, quantise)
    own = {
        "savedmodel": folder.export,
        "litert": folder.export.with_name(f"litert-{quantise}" if quantise else "litert"),
        "onnx": folder.onnx,
    }
    path = Path(out).expanduser() if out else own[format]
    _check_free(path, format, is_default=not out)
    if isinstance(examples, str | os.PathLike) and not is_tfds(examples):
        require_path(examples)  # before the seconds that the model takes to load

    with ExitStack() as scopes:
        if not out:
            scopes.enter_context(folder.locked())
        predictor = load(folder.path, device=device)
        from keras_seq.export import litert, saved_model
        from keras_seq.training.model_device import model_device_scope

        scopes.enter_context(model_device_scope(predictor.keras_model))
        exporter = _make_exporter(task, predictor, folder, examples, encoding)
        if format == "litert":
            check = litert.export(path.resolve(), exporter, task.name, quantise)
        elif format == "onnx":
            from keras_seq.export.onnx import writer

            check = writer.export(path.resolve(), exporter, task.name)
        else:
            check = saved_model.export(path.resolve(), exporter)
    return path, check


def _make_exporter(
    task: Task[Any, Any], predictor: Any, folder: RunFolder, examples: Any, encoding: str
) -> Exporter[Any]:
    exporter = task.exporter(predictor)
    if examples is None:
        exporter.use_examples(None, folder)
    else:
        exporter.examples = exporter.select_examples(
            exporter.read(examples, encoding), MAX_USER_EXAMPLES
        )
        if not exporter.examples:
            raise InputError("examples has nothing for the model to read. Give other data.")
    return exporter


def _check_request(
    folder: RunFolder, task: Task[Any, Any], format: str, quantise: str | None
) -> None:
    check_choice("format", format, get_args(Format))
    check_choice("quantise", quantise, (*get_args(Quantise), None))
    if not task.implements("exporter"):
        raise InputError(f"The task {task.name} has no export. Use the run with keras_seq.load.")
    if quantise and format != "litert":
        raise InputError("Only LiteRT is quantised. Set format to litert, or drop quantise.")
    if format == "savedmodel":
        return
    name, modules = _RUNTIMES[format]
    if format not in task.export_formats:
        where = f"in {folder.export}" if folder.export.exists() else "which is the default format"
        other = ", or set format to onnx" if "onnx" in task.export_formats else ""
        advice = task.export_advice if format == "litert" else ""
        raise InputError(
            f"{folder.path} is a {task.name} run, which has no {name} export. Use its SavedModel, "
            f"{where}{other}. {advice}".strip()
        )
    for module in modules:
        import_optional(module, format, f"An export to {name}")


def _list_earlier_export(path: Path, format: str) -> set[str]:
    """What an export in this format wrote there. Another program's file may have the same name."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if format == "savedmodel":
            return _WRITTEN[format] if (path / CHECK_FILE).exists() else set()
        description = json.loads((path / "model.json").read_bytes())
        if "largest_difference" in description["check"]:
            return _WRITTEN[format] | set(description.get("files", ()))
    return set()


def _list_contents(path: Path) -> Iterator[str]:
    """Top-level names, but the files of an ONNX export's package, which a user may add to."""
    for item in path.iterdir() if path.exists() else ():
        if item.name == "preprocessing" and item.is_dir():
            yield from (f"{item.name}/{x.name}" for x in item.iterdir() if x.name != "__pycache__")
        else:
            yield item.name


def _check_free(path: Path, format: str, is_default: bool) -> None:
    """The whole folder is replaced, so it may hold nothing but an earlier export."""
    check_writable("out", path, folder=True)
    is_runs_own = is_default and format == "savedmodel"  # which may be damaged
    earlier = _WRITTEN[format] if is_runs_own else _list_earlier_export(path, format)
    if others := set(_list_contents(path)) - earlier:
        shown = min(others, key=lambda name: (name.startswith("."), name))
        inner = path / ("1" if format == "savedmodel" else format)
        remedy = "Move it" if is_default else f"Give out a folder of its own, such as {inner}"
        raise InputError(f"{path} holds {shown}, which an export would remove. {remedy}.")
    if path.resolve() == Path.cwd():
        raise InputError("out is the working directory, which cannot be replaced. Give another.")
