"""Fine-tuning a model of irregular series."""

import numpy as np
import pandas as pd
import pytest

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from tests.cases import CASES
from tests.contract.stored import FOLDER, opened

EARLIER = FOLDER / "irregular/run"


def plan(data, **options):
    with keras_seq.tasks.get("irregular").start(init=EARLIER, **options) as run:
        return run.plan(run.read(data))


def test_new_data_is_read_with_the_earlier_columns_and_scales(capsys):
    table = pd.read_csv(CASES["irregular"].write("more", 0.1, seed=1))
    changed = table.assign(glycémie=np.nan, pulse=2 * table["pulse"], weight=table["day"] ** 2)
    with pytest.warns(UserWarning, match="does not know.*weight"):
        assert plan(changed).job.model.design == opened("irregular").keras_model.design
    with pytest.raises(InputError, match="no column 'pulse'"):
        plan(table.drop(columns="pulse"))
    with pytest.raises(InputError, match="Leave solver_step out"):
        plan(table, solver_step=2)
    table.assign(glycémie=np.nan).to_csv("blank.csv", index=False)
    assert main(["inspect", "irregular", "blank.csv", "--init", str(EARLIER)]) == 0
    assert "pulse, glycémie" in capsys.readouterr().out.replace("'", "")
