"""Cells that do not multiply by one whole recurrent matrix, in the tasks and their exports."""

import pytest

import keras_seq
from tests import zoo
from tests.cases import CASES

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error:.*XLA loops")]


@pytest.mark.parametrize("task", [name for name, case in CASES.items() if "gru" in case.cells])
def test_a_task_trains_and_exports_a_cell_without_a_recurrent_kernel(task):
    result = CASES[task].run(CASES[task].write("data"), cell=zoo.MinGRUCell, out="run", steps=2)
    names = [x.name for x in keras_seq.load("run").keras_model.weights if "min_gru" in x.path]
    assert set(names) == {"kernel", "bias"}
    assert (result.path / "export/1/saved_model.pb").exists()


@pytest.mark.parametrize("form", ["litert", "onnx"])
@pytest.mark.parametrize(
    "options",
    [
        {"cell": zoo.MinGRUCell, "layers": 2, "feedback": True},
        {"cell": "gru", "cell_options": {"reset_after": False}},
        {"cell": "lstm", "cell_options": {"recurrent_activation": "hard_sigmoid"}},
    ],
)
def test_the_other_exports_pass_their_check_against_the_model(options, form):
    data = CASES["charlm"].write("data")
    CASES["charlm"].train(data, out="run", **options)
    assert (keras_seq.export("run", form, examples=data) / "model.json").exists()
