import numpy as np
import pytest

from keras_seq import InputError
from keras_seq.cells import LSTMCell


@pytest.mark.parametrize(("arguments", "start"), [({}, 1), ({"forget_bias": 3}, 3)])
def test_the_forget_gate_alone_starts_with_a_bias(arguments, start):
    cell = LSTMCell.from_config(LSTMCell(2, **arguments).get_config())
    cell.build((None, 3))
    np.testing.assert_array_equal(cell.get_weights()[2], [0, 0, start, start, 0, 0, 0, 0])


def test_a_forget_bias_must_be_a_number():
    with pytest.raises(InputError, match="forget_bias"):
        LSTMCell(2, forget_bias="open")
