"""Exports a stored run, as a SavedModel or for LiteRT."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from keras_seq._extras import import_optional
from keras_seq.data.io.files import require_path
from keras_seq.data.io.storage import check_writable
from keras_seq.data.io.tfds import is_tfds
from keras_seq.errors import InputError, check_choice
from keras_seq.export.examples import MAX_USER_EXAMPLES
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.loading import Device, load
from keras_seq.tasks.base.registry import task_of_run
from keras_seq.tasks.base.task import Task

if TYPE_CHECKING:
    from keras_seq.export.exporter import Exporter

Format: TypeAlias = Literal["savedmodel", "litert"]
Quantise: TypeAlias = Literal["int8", "float16"]

_WRITTEN = {
    "savedmodel": {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"},
    "litert": {"model.tflite", "model.json"},
}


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
        format: "savedmodel", or "litert" for `model.tflite` with `model.json` beside it.
        quantise: For LiteRT, store the network's matrices as "int8" or "float16".
        out: The folder to write. By default `export/1` or `export/litert` in the run.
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
    own = folder.export.with_name("-".join(filter(None, [format, quantise])))
    path = Path(out).expanduser() if out else folder.export if format == "savedmodel" else own
    _check_free(path, format)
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
        else:
            check = saved_model.export(path.resolve(), exporter)
    return path, check


def _make_exporter(
    task: Task[Any, Any], predictor: Any, folder: RunFolder, examples: Any, encoding: str
) -> "Exporter[Any]":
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
    if format == "savedmodel":
        if quantise:
            raise InputError("Only LiteRT is quantised. Set format to litert, or drop quantise.")
    elif format not in task.export_formats:
        where = f"in {folder.export}" if folder.export.exists() else "which is the default format"
        raise InputError(
            f"{folder.path} is a {task.name} run, which has no LiteRT export. Use its SavedModel, "
            f"{where}. {task.export_advice}".strip()
        )
    else:
        import_optional("ai_edge_litert", "litert", "An export to LiteRT")


def _check_free(path: Path, format: str) -> None:
    """The whole folder is replaced, so it may hold nothing but an earlier export."""
    check_writable("out", path, folder=True)
    names = {x.name for x in path.iterdir()} if path.exists() else set()
    marked = names & {"saved_model.pb", "model.tflite"}
    others = names - _WRITTEN[format] if marked else names
    if others:
        shown = min(others, key=lambda name: (name.startswith("."), name))
        raise InputError(
            f"{path} holds {shown}, which an export would remove. Give out a folder of its "
            f"own, such as {path / ('1' if format == 'savedmodel' else 'litert')}."
        )
    if path.resolve() == Path.cwd():
        raise InputError("out is the working directory, which cannot be replaced. Give another.")
