"""Traces a layer for ONNX, whose recurrent nodes can do what cuDNN's op can."""

from keras_seq._types import Tensor
from keras_seq.layers.engine import plain
from keras_seq.layers.engine.cudnn_pass import CudnnPass, rnn_mode
from keras_seq.layers.engine.recurrence import Operands, Recurrence


def run(recurrence: Recurrence, operands: Operands) -> tuple[Tensor, list[Tensor]]:
    cell = recurrence.cell
    if not rnn_mode(cell) or cell.variable_dtype != "float32":
        return plain.run(recurrence, operands)
    results, _ = CudnnPass(recurrence, operands, ()).forward(operands, save=False)
    return (results[0], results[1:]) if recurrence.config.return_sequences else (None, results)
