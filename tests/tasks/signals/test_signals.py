"""`signals` from end to end. The conformance suite has what every task must do."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import InputError
from keras_seq.cli import main
from keras_seq.tasks import signals
from keras_seq.tasks.signals.targets import Labels
from tests.cases import CASES, WAVES
from tests.contract import stored
from tests.contract.test_task_conformance import keep_what_a_kill_would_leave
from tests.support import no_previews

CASE = CASES["signals"]


def machines(count, seed=0):
    """Wear shows in `heat` as the end nears. `volts` never changes, and some readings are lost."""
    rng, tables = np.random.default_rng(seed), []
    for unit in range(count):
        left = np.arange(rng.integers(25, 40))[::-1]
        heat = rng.normal(500 + 10 * np.exp(-left / 10), 0.2)
        heat[rng.random(len(left)) < 0.1] = np.nan
        columns = {"cycle": range(len(left)), "heat": heat, "volts": 0.5, "rul": left.clip(0, 20)}
        tables.append(pd.DataFrame({"unit": unit} | columns))
    return pd.concat(tables, ignore_index=True)


def activities(count, seed=0):
    rng = np.random.default_rng(seed)
    labels = np.repeat(rng.choice(["rest", "walk"], count), 40)
    return [
        (rng.normal(np.where(labels == "walk", np.sin(np.arange(len(labels))), 0), 0.1), labels)
    ]


@pytest.fixture(scope="module")
def remaining_life(tmp_path_factory):
    options = {"cell": "elman", "units": 8, "steps": 20, "test": machines(4, 1), "verbose": False}
    with pytest.MonkeyPatch.context() as patch:
        no_previews(patch)
        return signals.run(machines(24), out=tmp_path_factory.mktemp("life") / "run", **options)


def test_remaining_life_beats_its_baseline_and_each_part_is_scored(remaining_life):
    metrics = remaining_life.metrics
    assert metrics["test_rmse"] < min(1.5, metrics["test_baseline_rmse"])
    assert {"test_last_rmse", "test_network_rmse", "test_reservoir_rmse"} < set(metrics)
    assert "its reservoir alone" in remaining_life.model.report(machines(4, 1))


def test_a_stream_and_the_export_answer_each_step_as_the_whole_does(remaining_life):
    model, table = remaining_life.model, machines(1, 2)
    (whole,), stream = model.predict(table), model.stream()
    values = table[model.channels].to_numpy()
    chunks = [stream.feed(x) for x in (table[:7], values[7], values[8:])]
    np.testing.assert_allclose(np.concatenate(chunks), whole, atol=1e-3)
    served = tf.saved_model.load(str(remaining_life.path / "export/1"))
    first = served.step(values[None, :9], served.initial_state(1)["state"])
    rest = served.step(values[None, 9:], first["state"])
    np.testing.assert_allclose(rest["predictions"][0], whole[9:], atol=1e-3)
    assert stream.feed([np.nan, np.nan]).shape == (1,)
    for bad in ([1.0, 2.0, 3.0], [[np.inf, 1]], table[["heat"]]):
        with pytest.raises(InputError, match=r"Give numbers \[time, 2\]"):
            stream.feed(bad)
    with pytest.raises(InputError, match="Use predict"):
        model.predict_proba(table)


def test_the_command_predicts_each_row_of_a_file(remaining_life, monkeypatch, capsys):
    monkeypatch.setattr(keras_seq, "load", lambda _, device: remaining_life.model)  # is traced
    table = machines(2, 3).drop(columns="rul")
    table[["volts", "cycle", "heat", "unit"]].to_csv("new.csv", index=False)
    assert main(["predict", str(remaining_life.path), "new.csv"]) == 0
    header, *rows = csv.reader(io.StringIO(capsys.readouterr().out))
    assert header == ["id", "time", "value"]
    expected = table[["unit", "cycle"]].assign(
        x=np.concatenate(remaining_life.model.predict(table))
    )
    np.testing.assert_allclose(np.array(rows, float), expected, atol=1e-3)


def test_a_stream_reads_named_values_by_name(remaining_life):
    model, table = remaining_life.model, machines(1, 2)[:3]
    (whole,), stream = model.predict(table), model.stream()
    turned = table[model.channels[::-1]]
    chunks = turned.iloc[0], turned[1:1], [], turned.iloc[1].to_dict(), turned[2:]
    np.testing.assert_allclose(np.concatenate(list(map(stream.feed, chunks))), whole, atol=1e-3)


def test_groups_that_separate_test_data_shares_are_counted():
    train, test = (machines(6, seed).assign(site=lambda x: x["unit"] % 4) for seed in (0, 1))
    test["site"] += 2
    with CASE.start(group_column="site", id_column="unit", test=test, validation=0) as run:
        assert run.read(train).overlaps["test"] == (4, 6, "sequences' groups")


def test_a_step_s_mistake_names_its_own_line():
    rows = [f"{x // 3},{x}.5,{'' if x == 1 else 'ab'[x % 2]}" for x in range(6)]
    Path("steps.csv").write_text("\n".join(["id,level,label", *rows]), encoding="utf-8")
    with CASE.start(validation=0, channels=["level"], per_step=True) as run:
        places = Labels.of(run.read("steps.csv").train).texts
    assert [places[x] for x in (1, 4)] == ["steps.csv, line 4", "steps.csv, line 7"]


def test_the_group_that_told_the_sequences_apart_does_so_in_new_data():
    table = machines(6).rename(columns={"unit": "plant"})
    with CASE.start(group_column="plant", channels=["heat"]) as run:
        model = run.plan(run.read(table)).evaluator.predictor
    assert len(model.read_inputs(table.drop(columns="cycle"))) == 6
    assert len(model.read_inputs(table[table["plant"] == 0].drop(columns="plant"))) == 1


def test_padding_and_other_sequences_change_no_answer():
    model = stored.opened("signals")
    sequences = [*WAVES, WAVES[0][:1], np.tile(WAVES[1], (9, 1))]
    padded = [np.r_[x, np.full((5, 2), np.nan)] for x in sequences]
    alone = np.concatenate([model.answer([x]) for x in sequences])
    np.testing.assert_allclose(model.predict_proba(padded), alone, atol=1e-4)
    with pytest.raises(InputError, match="per_step"):
        model.stream()


def test_held_out_data_changes_no_scale_and_bad_options_write_nothing():
    def plan(**options):
        with CASE.start(**options) as run:
            return run.plan(run.read(CASE.write("data")))

    design = plan(validation=0).job.model.design
    assert plan(validation=CASE.write("more", seed=1)).job.model.design == design
    with pytest.raises(InputError, match="truncation is for a target at each step"):
        plan(truncation=4)


@pytest.mark.slow
@pytest.mark.usefixtures("training_only")
@pytest.mark.parametrize("cell", ["reservoir", "elman"])
def test_a_number_for_each_sequence(cell):
    def waves(rates):
        return [(np.sin(rate * np.arange(40) + 99 * rate), 1e6 + rate) for rate in rates]

    rates = np.random.default_rng(0).uniform(0.2, 1, 60)
    metrics = CASE.run(waves(rates[:40]), test=waves(rates[40:]), cell=cell, steps=60).metrics
    assert (
        metrics["test_rmse"] < 0.05 and metrics["test_baseline_rmse"] < 0.05
    )  # the mean gives 0.23


@pytest.mark.slow
@pytest.mark.parametrize("cell", [*CASE.cells, "window"])
def test_one_long_recording_is_learned_in_windows_and_resumes(cell, monkeypatch):
    keep_what_a_kill_would_leave(monkeypatch, "run", "killed")
    options = {"cell": cell, "units": 32, "steps": 60, "truncation": (16, 24)}
    result = CASE.run(activities(40), test=activities(10, 1), out="run", **options)
    assert result.metrics["test_accuracy"] > 0.9
    assert result.metrics.get("test_network_accuracy", 1) > 0.75
    resumed = CASE.train(
        activities(40), test=activities(10, 1), out="killed", resume=True, **options
    )
    np.testing.assert_equal(*(x.model.keras_model.get_weights() for x in (result, resumed)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_reservoir_that_blows_up_says_so():
    unbounded = {"activation": None, "spectral_radius": 1e4}
    with pytest.raises(keras_seq.DivergedError, match="lower spectral_radius"):
        CASE.train(CASE.write("data"), cell="reservoir", cell_options=unbounded)


@pytest.mark.slow
def test_fine_tuning_learns_a_new_label_and_keeps_an_absent_one():
    first = CASE.train(CASE.write("data"), steps=60, out="first")
    later, test = (pd.read_csv(CASE.write("data", seed=x)) for x in (1, 2))
    for table in later, test:
        is_new = (table["label"] == "still") & (table["id"] % 2 == 0)
        table.loc[is_new, ["label", "pressure"]] = "high", 1e6 + 2
    model = CASE.train(later[later["label"] != "slow"], init=first.path, steps=60).model
    assert model.labels == ["fast", "slow", "still", "high"]
    assert model.evaluate(test)["accuracy"] > 0.9


@pytest.mark.slow
@pytest.mark.usefixtures("training_only")
def test_the_reservoir_on_public_data(shared_data):
    data = shared_data / "sensors/ucr/OSULeaf_TRAIN.ts.gz"
    metrics = signals.run(data, cell="reservoir", validation=0.3, verbose=False).metrics
    assert metrics["val_accuracy"] > 0.85 > metrics["val_baseline_accuracy"]
