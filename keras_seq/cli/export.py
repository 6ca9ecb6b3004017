"""The command that writes a run's model for deployment."""

from pathlib import Path
from typing import Annotated, Literal

import tyro

from keras_seq.cli.runs import RunPath, hide_unused_gpus
from keras_seq.tasks.base.loading import Device


def export(
    run: RunPath,
    /,
    format: Literal["savedmodel", "litert", "onnx"] = "savedmodel",
    quantise: Annotated[
        Literal["int8", "float16"] | None, tyro.conf.arg(metavar="int8|float16")
    ] = None,
    out: Annotated[Path | None, tyro.conf.arg(metavar="PATH")] = None,
    examples: Annotated[str | None, tyro.conf.arg(metavar="DATA")] = None,
    encoding: str = "utf-8",
    device: Device = "auto",
) -> None:
    """Write a run as a SavedModel, for LiteRT or in ONNX, once that answers as its model does.

    Args:
        format: litert writes model.tflite and onnx writes model.onnx, each with model.json.
        quantise: litert: store the network's matrices in fewer bits.
        out: The folder to write. By default export/1, export/litert or onnx in the run.
        examples: Data as for evaluate, to compare on. By default made-up inputs.
        encoding: How the files of examples are encoded.
        device: Where the model runs for the comparison. auto takes a GPU if there is one.
    """
    from keras_seq.tasks.base.exporting import export_with_check

    hide_unused_gpus(device)
    path, check = export_with_check(run, format, quantise, out, examples, encoding, device)
    from keras_seq.export.saved_model import describe_check

    size = sum(x.stat().st_size for x in path.rglob("*") if x.is_file())
    print(f"Wrote {path}: {size / 1000:,.0f} kB, {describe_check(check)}.")
