"""Exports a stored run, as a SavedModel or for LiteRT."""

import importlib
import os
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from keras_seq._extras import install_advice, optional
from keras_seq.data.files import existing
from keras_seq.data.storage import check_writable
from keras_seq.data.tfds import is_tfds
from keras_seq.errors import InputError, check_choice
from keras_seq.runs.examples import GIVEN
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.loading import Device, load

if TYPE_CHECKING:
    from keras_seq.runs.exporter import Exporter

Format: TypeAlias = Literal["savedmodel", "litert"]
Quantise: TypeAlias = Literal["int8", "float16"]

_WRITTEN = {
    "savedmodel": {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"},
    "litert": {"model.tflite", "model.json"},
}
_ON_STRINGS = "works on strings, which LiteRT's built-in ops cannot cut up or look up"
_NO_LITERT = {
    "classify": "",
    "translate": "",
    "glove": ", or write the vectors to a file with keras_seq.load(run).save(path)",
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
    task = folder.read().task
    _check_request(folder, task, format, quantise)
    own = folder.export.with_name("-".join(filter(None, [format, quantise])))
    path = Path(out).expanduser() if out else folder.export if format == "savedmodel" else own
    _check_free(path, format)
    if isinstance(examples, str | os.PathLike) and not is_tfds(examples):
        existing(examples)  # before the seconds that the model takes to load

    with ExitStack() as scopes:
        if not out:
            scopes.enter_context(folder.locked())
        predictor = load(folder.path, device=device)
        from keras_seq.runs import litert, saved
        from keras_seq.training.model_device import device_of

        scopes.enter_context(device_of(predictor.keras_model))
        exporter = _exporter(predictor, folder, task, examples, encoding)
        if format == "litert":
            check = litert.export(path.resolve(), exporter, task, quantise)
        elif not (check := saved.export(path.resolve(), exporter) or {}):
            raise InputError(
                "A SavedModel with SentencePiece needs tensorflow-text, which is not installed. "
                + install_advice("sentencepiece")
            )
    return path, check


def export_at_end(exporter: "Exporter | None", folder: RunFolder) -> tuple[str, InputError | None]:
    """A line for the run's summary; or a mismatch, which can wait until the run has its scores."""
    from keras_seq.runs import checking, saved

    if exporter is None:
        return "", None
    exporter.make_up_if_need_be(folder)
    line, mismatch = "", None
    try:
        if check := saved.export(folder.export, exporter):
            line = f"SavedModel: {folder.export}, {verdict(check)}"
    except checking.MismatchError as error:
        mismatch = error
    return line, mismatch


def verdict(check: Mapping[str, Any]) -> str:
    examples = f"{check['examples']} {'made-up ' * (not check['real'])}example"
    apart = f"{check['largest_difference']:g}"
    return f"within {apart} of the model on {examples}{'s' * (check['examples'] != 1)}"


def _exporter(
    predictor: Any, folder: RunFolder, task: str, examples: Any, encoding: str
) -> "Exporter":
    exporter = importlib.import_module(f"keras_seq.tasks.{task}.exporting").Exporter(predictor)
    if examples is None:
        exporter.make_up_if_need_be(folder)
    else:
        exporter.examples = exporter.taken(exporter.read(examples, encoding), GIVEN)
        if not exporter.examples:
            raise InputError("examples has nothing for the model to read. Give other data.")
    return exporter


def _check_request(folder: RunFolder, task: str, format: str, quantise: str | None) -> None:
    check_choice("format", format, get_args(Format))
    check_choice("quantise", quantise, (*get_args(Quantise), None))
    if format == "savedmodel":
        if quantise:
            raise InputError("Only LiteRT is quantised. Set format to litert, or drop quantise.")
    elif task in _NO_LITERT:
        where = f"in {folder.export}" if folder.export.exists() else "which is the default format"
        raise InputError(
            f"{folder.path} is a {task} run. It {_ON_STRINGS}. Use its SavedModel, {where}"
            f"{_NO_LITERT[task]}."
        )
    else:
        optional("ai_edge_litert", "litert", "An export to LiteRT")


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
