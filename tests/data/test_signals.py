"""Every format gives the same signals, and each error's remedy works."""

import io
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from keras_seq.data.signals import SignalReading, read_signals
from keras_seq.errors import InputError
from tests.support import python

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X = np.random.default_rng(0).normal(size=(4, 10, 2)).round(3)
LABELS = ["walk", "run", "walk", "007"]
NAN = np.nan


def read(source, labelled=True, trained=None, **options):
    return read_signals(source, SignalReading(**options), labelled=labelled, channels=trained)


def text(content, *arguments, **options):
    return read(io.StringIO(content), *arguments, **options)


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content, encoding="utf-8")
    return name


def refused(message):
    return pytest.raises(InputError, match=message)


def assert_values(signals, expected):
    assert len(signals) == len(expected)
    for found, wanted in zip(signals.values, expected, strict=True):
        np.testing.assert_array_equal(found, np.reshape(wanted, (len(wanted), -1)))
        assert found.dtype == np.float64


def long(**more):
    columns = {"id": np.repeat(list("abcd"), 10), "time": np.tile(range(10), 4)}
    columns |= {"x": X[..., 0].ravel(), "y": X[..., 1].ravel(), "label": np.repeat(LABELS, 10)}
    return pd.DataFrame(columns | more)


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


def joined(values, separator=","):
    return separator.join(map(str, values))


def wide():
    steps = {f"{x}_{t + 1}": X[:, t, at] for at, x in enumerate("xy") for t in range(10)}
    return pd.DataFrame({"id": list("abcd"), **steps, "label": LABELS})


def ts():
    rows = (joined([*map(joined, x.T), y], ":") for x, y in zip(X, LABELS, strict=True))
    return "# About\n@problemName a\n@classLabel true walk run 007\n@data\n" + "\n".join(rows)


def npz():
    np.savez("a.npz", X=X, y=LABELS)
    return "a.npz"


def npy(labels, folder="."):
    Path(folder).mkdir(exist_ok=True)
    np.save(f"{folder}/X_train.npy", X)
    if labels.endswith(".npy"):
        np.save(f"{folder}/{labels}", LABELS)
    else:
        write(f"{folder}/{labels}", "label\n" * labels.endswith(".csv") + "\n".join(LABELS))
    return "X_train.npy" if folder == "." else folder


SOURCES = {
    "pairs": lambda: list(zip(X, LABELS, strict=True)),
    "pairs of lists": lambda: [[x.tolist(), y] for x, y in zip(X, LABELS, strict=True)],
    "a generator": lambda: zip(X, LABELS, strict=True),
    "a tuple of pairs": lambda: tuple(zip(X, LABELS, strict=True)),
    "inputs and targets": lambda: (X, np.array(LABELS)),
    "a column of targets": lambda: (list(X), pd.DataFrame({"label": LABELS})),
    "DataFrames": lambda: ([pd.DataFrame(x, columns=["p", "q"]) for x in X], pd.Series(LABELS)),
    "a DataFrame": long,
    "an indexed DataFrame": lambda: long().set_index(["id", "time"]),
    "records": lambda: long().to_dict("records"),
    "CSV": lambda: write("a.csv", csv(long())),
    "pandas' row numbers": lambda: write("a.csv", long().to_csv()),
    "decimal commas": lambda: write("a.csv", csv(long(), sep=";", decimal=",")),
    "interleaved": lambda: long().sort_values("time", kind="stable"),
    "interleaved, no times": lambda: long().sort_values("time", kind="stable").drop(columns="time"),
    "the label once": lambda: long().assign(label=lambda x: x.label.where(x.time == 3)),
    "dates": lambda: io.StringIO(csv(long(time=pd.date_range("2024", periods=40, freq="20ms")))),
    "other names": lambda: long().set_axis(["Trial", "Time (s)", "x", "y", "Activity"], axis=1),
    "wide": wide,
    "wide CSV": lambda: write("a.csv", csv(wide())),
    "npz of bytes": lambda: np.savez("a.npz", X=X, y=np.array(LABELS, "S")) or "a.npz",
    "ts": lambda: write("a.ts", ts()),
    "ts on a stream": lambda: io.BytesIO(ts().replace("@data", "@DATA").encode()),
    "npz": npz,
    "two npy": lambda: npy("y_train.npy"),
    "npy and text": lambda: npy("labels_train.txt"),
    "npy and CSV in a folder": lambda: npy("labels.csv", "set"),
    "two paths": lambda: (npy("answers.txt"), "answers.txt"),
}


@pytest.mark.parametrize("name", SOURCES)
def test_every_form_gives_the_same_signals(name):
    signals = read(SOURCES[name]())
    assert_values(signals, X)
    assert signals.targets == LABELS and not signals.per_step
    assert len(set(signals.ids)) == len(set(signals.places)) == 4
    source = SOURCES[name]()
    assert read(source, True, signals.channels).targets == LABELS
    source = source[0] if isinstance(source, tuple) and len(source) == 2 else SOURCES[name]()
    assert_values(unlabelled := read(source, False, signals.channels), X)
    assert unlabelled.targets is None


@pytest.mark.parametrize("seed", range(5))
def test_random_ragged_sequences_with_gaps_survive_a_shuffled_table(seed):
    random = np.random.default_rng(seed)
    values = [random.normal(size=(random.integers(1, 9), 3)) for _ in range(12)]
    for x in values:
        x[:, 1:][random.random((len(x), 2)) < 0.2] = NAN
    rows = [(at, t, *row, at % 3) for at, x in enumerate(values) for t, row in enumerate(x)]
    frame = pd.DataFrame(rows, columns=["k", "n", "a", "b", "c", "d"]).sample(
        frac=1, random_state=0
    )
    signals = text(csv(frame), id_column="k", time_column="n", target="d")
    assert_values(signals, [values[int(x)] for x in signals.ids])
    assert signals.targets == [str(int(x) % 3) for x in signals.ids]
    for id_, lines, times in zip(signals.ids, signals.lines, signals.times, strict=True):
        assert frame.iloc[lines - 2][["k", "n"]].to_numpy().tolist() == [
            [int(id_), x] for x in times
        ]


def test_reading_starts_no_tensorflow():
    code = "import sys, keras_seq.data.signals; assert 'tensorflow' not in sys.modules"
    python(code)


def test_a_part_and_its_fingerprint():
    signals = read(long(who=np.repeat([1, 1, 2, 2], 10)), group_column="who")
    part = signals.part([3, 0])
    assert (part.ids, part.groups, part.targets) == (["d", "a"], ["2", "1"], ["007", "walk"])
    assert signals.part(np.array([False, True, True, False])).ids == ["b", "c"]
    assert not signals.part([])
    assert read(long()).fingerprint() == text(csv(long())).fingerprint()
    others = long(), long(label="a"), long(x=X[..., 1].ravel())
    assert len({read(x).fingerprint() for x in others}) == 3
    facts = signals.describe()
    assert [facts[x] for x in ("Id", "Time", "Target", "Group")] == [
        ["id"],
        ["time"],
        ["label"],
        ["who"],
    ]


# Targets


def test_a_target_that_changes_in_most_sequences_is_per_step():
    life = np.tile(range(9, -1, -1), 4)
    signals = text(csv(long(RUL=life).drop(columns="label")), mode="regress")
    assert signals.per_step and signals.channels == ["x", "y"]
    assert signals.targets[2].tolist() == list(range(9, -1, -1))
    signals = text("x,activity\n1,sit\n2,\n3,none\n")
    assert signals.per_step and [x.tolist() for x in signals.targets] == [["sit", None, "none"]]


def test_a_sequence_with_two_labels():
    frame = long()
    frame.loc[13, "label"] = "walk"
    with refused("a.csv, line 15: .* two labels, 'walk' here and 'run' in line 12.*per_step"):
        read(write("a.csv", csv(frame)))
    assert read("a.csv", per_step=True).targets[1][2:5].tolist() == ["run", "walk", "run"]


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (["1.0", "1", "2.0000000e+00", "-1"], {}, ["1", "1", "2", "-1"]),
        (["1.5", "2", "1e1", "-1"], {}, [1.5, 2, 10, -1]),
        (["1 500", "2", "3", "4"], {}, [1500, 2, 3, 4]),
        (["é", "e\u0301", "a", "a"], {}, ["é", "é", "a", "a"]),
        (["1,5", "2", "3", "4"], {}, [1.5, 2, 3, 4]),
        (["1.1", "1.10", "2", "2"], {"mode": "classify"}, ["1.1", "1.10", "2", "2"]),
        (["007", "8", "9", "9"], {"mode": "regress"}, [7, 8, 9, 9]),
        (["true", "false", "None", "true"], {}, ["true", "false", "None", "true"]),
    ],
)
def test_labels_stay_as_written_and_numbers_are_parsed(cells, options, expected):
    frame = long(label=np.repeat(cells, 10)).drop(columns=["x", "y"]).assign(v=np.arange(40) % 7)
    assert text(csv(frame, sep=";"), **options).targets == expected


@pytest.mark.parametrize("word", ["NA", "null"])
def test_a_class_may_look_like_a_missing_value(word):
    content = csv(long(label=np.repeat(labels := ["None", word] * 2, 10)))
    with pytest.warns(UserWarning, match=f"'{word}' is read as a class.*missing_values"):
        assert text(content).targets == labels
    for source, missing in (content, [word]), (content.replace("None", "1"), None):
        with refused("line 12: this sequence has no target"):
            text(source, missing_values=missing)


def test_bad_targets():
    with refused("line 12: this sequence has no target"):
        text(csv(long(label=np.repeat(["a", "", "b", "a"], 10))))
    with refused("line 2, column 'label': 'walk' is not a finite number"):
        text(csv(long()), mode="regress")
    with refused("Set target to one of"):
        read(long().rename(columns={"label": "what"}))
    assert read(long().rename(columns={"label": "what"}), target="What").targets == LABELS
    with refused("per_step needs one for each step"):
        read((X, LABELS), per_step=True)


# Columns


def test_columns_that_would_leak_are_not_channels():
    frame = long(subject=np.repeat([5, 6, 5, 6], 10), row=range(40), activity_id=1, fold=2)
    assert read(frame).channels == ["x", "y"]
    frame = long(kind=np.repeat([1, 2, 1, 3], 10), pnum=np.repeat([5, 6, 7, 7], 10), note="a")
    with pytest.warns(UserWarning, match="'kind' is a code.*'pnum' never changes.*'note' holds"):
        assert read(frame).channels == ["x", "y"]
    assert read(frame, channels=["pnum", "X"]).channels == ["pnum", "x"]
    with refused("'label' is both a channel and the target"):
        read(frame, channels=["x", "label"], target="label")


def test_a_running_clock_and_a_copy_of_the_target_are_not_channels():
    frame = long(uptime=np.arange(40) * 0.02)
    for source in (
        frame,
        frame.sort_values("time", kind="stable").assign(uptime=frame.uptime.values),
    ):
        with pytest.warns(UserWarning, match="'uptime' rises through the whole file"):
            assert read(source).channels == ["x", "y"]
    assert read(frame, channels=["uptime"]).channels == ["uptime"]
    price = np.repeat([1.5, 0.2, 7.1, 3.3], 10)
    with pytest.warns(UserWarning, match="since 'price' is a copy of the target. To"):
        signals = text(csv(long(label=price, price=price, weight=price[::-1])))
    assert signals.channels == ["x", "y", "weight"]


def test_a_sensor_may_have_the_name_of_an_id():
    assert read(long(engine=X[..., 0].ravel())).channels == ["x", "y", "engine"]
    frame = long(window=np.arange(40) // 3 % 2).drop(columns=["id", "time"])
    with pytest.warns(UserWarning, match=r"'window' is read as the id.*id_column to \[\]"):
        read(frame)
    assert len(read(frame, id_column=[], channels=["x", "window"])) == 1


def test_groups():
    who = np.repeat(["ann", "ann", "bob", "bob"], 10)
    assert read(long(who=who), group_column="who").groups == ["ann", "ann", "bob", "bob"]
    alone = long(who=np.repeat(list("pqrs"), 10)).drop(columns="id")
    assert read(alone, group_column="who").ids == list("pqrs")
    frame = long(who=who, id=np.repeat([1, 2, 1, 2], 10), label="a").drop(columns="time")
    with refused(r"row 20: .* two groups, 'ann' and 'bob'.*id_column to \['who', 'id'\]"):
        read(frame, group_column="who")
    signals = read(frame, group_column="who", id_column=["who", "id"])
    assert signals.ids == ["ann/1", "ann/2", "bob/1", "bob/2"]
    with refused("row 0: the group in 'who' is missing"):
        read(long(who=[""] * 10 + ["a"] * 30), group_column="who")
    with refused("has no column 'who'"):
        read((X, LABELS), group_column="who")
    np.savez("a.npz", X=X, y=LABELS, who=[1, 1, 2, 2])
    assert read("a.npz", group_column="who").groups == ["1", "1", "2", "2"]


@pytest.mark.parametrize("group", [None, "subject"])
def test_each_subject_numbers_its_own_trials(group):
    frame = long(subject=np.repeat([1, 2], 20), trial=np.repeat([1, 2, 1, 2], 10))
    assert_values(read(frame.drop(columns="id"), group_column=group), X)


@pytest.mark.parametrize("order", ["take", "time"])
def test_sequences_that_no_known_column_tells_apart_are_not_merged(order):
    frame = long().rename(columns={"id": "take"}).sort_values(order, kind="stable")
    with refused(r"the time 0 is also that of row .* set id_column .* such as \['take'\]"):
        read(frame)
    assert_values(read(frame, id_column="take"), X)


def test_the_remedy_for_repeated_times_fits_the_table():
    frame = long(subject=np.repeat([1, 2], 20), trial=1).drop(columns="id")
    with refused(r"such as \['subject', 'trial', 'label'\]"):
        read(frame)
    assert read(frame, id_column=["subject", "trial", "label"]).targets == LABELS
    tidy = long().melt(keys := ["id", "time", "label"], var_name="sensor")
    with refused("If 'sensor' names the channels, pivot"):
        read(tidy)
    assert_values(read(tidy.pivot(index=keys, columns="sensor", values="value")), X)


def test_times_that_repeat_or_go_back():
    with pytest.warns(UserWarning, match="row 1: the time 0 is also that of row 0"):
        assert_values(read(long(time=np.arange(40) // 2)), X)
    with pytest.warns(UserWarning, match="out of order, and are sorted by"):
        assert_values(read(long(time=-np.arange(40))), X[:, ::-1])
    with refused(r"set time_column to \[\]"):
        read(long(time=np.arange(40) % 5))
    assert_values(read(long(time=np.arange(40) % 5), time_column=[]), X)


def test_missing_values():
    assert_values(text("x,label\n1,a\n-999,a\nNA,b\n", missing_values=[-999]), [[1, NAN, NAN]])
    assert_values(read([([1, -9, None], "a")], missing_values=[-9]), [[1, NAN, NAN]])
    with refused("item 1: this sequence has no values"):
        read([([1.0], "a"), ([NAN], "b")])
    with refused("item 0: .* infinite"):
        read([([1.0, np.inf], "a")])
    with refused("line 3: the id in column 'id' is missing"):
        text("id,x,label\n1,1,a\n,2,a\n1,3,a\n")


def test_a_table_without_a_header():
    noise = np.random.default_rng(1).normal(size=(40, 8)).round(2) + 100 * np.arange(8)
    rows = [[at // 10 + 1, at % 10 + 1, *x, 9 - at % 10] for at, x in enumerate(noise)]
    content = "".join(f"{joined(row, ' ')}  \n" for row in rows)
    with refused("is a sequence or a step.*set id_column and time_column"):
        text(content)
    options = {"id_column": 0, "time_column": 1, "target": 10}
    signals = text(content, **options)
    assert_values(signals, noise.reshape(4, 10, 8))
    assert signals.per_step
    for unlabelled in re.sub(r" \d  \n", "\n", content), content:
        assert_values(text(unlabelled, False, signals.channels, **options), signals.values)
    bare = "\n".join(map(joined, noise))
    assert_values(text(bare, False, signals.channels, **options), [noise])


# Data to predict


@pytest.mark.parametrize(
    ("source", "channels", "expected"),
    [
        (X, "xy", X),
        (X.tolist(), "xy", X),
        (X[0], "xy", X[:1]),
        (X[0].tolist(), "xy", X[:1]),
        (X[:, :2].tolist(), "xy", X[:, :2]),
        ((X[0], X[1, :4]), "xy", [X[0], X[1, :4]]),
        (X[..., 0], "x", X[..., 0]),
        (X[0, :, 0], "x", X[:1, :, 0]),
        (X[0, :, :1], "x", X[:1, :, 0]),
        (long()[["y", "id", "x"]], "xy", X),
        (long()[["y"]][:10], "y", X[:1, :, 1]),
        (long(), "01", X),
        ([pd.DataFrame(X[0, :, ::-1], columns=["y", "x"])], "xy", X[:1]),
        ("0.5,1.5\n2.5,3\n", "xy", [[[0.5, 1.5], [2.5, 3]]]),
        ("0.5\n1.5\n2\n", "0", [[0.5, 1.5, 2]]),
        ("time,value\n1,0.5\n2,1.5\n", "0", [[0.5, 1.5]]),
        ("0,0.5,1.5,2\n", "0", [[0, 0.5, 1.5, 2]]),
        ("1\t0.5\t1.5\t2\n", "0", [[0.5, 1.5, 2]]),
        ("1,0.5,1.5,2\n2,0.1,0.2,3\n", "0", [[0.5, 1.5, 2], [0.1, 0.2, 3]]),
    ],
)
def test_data_to_predict_takes_the_channels_of_the_model(source, channels, expected):
    source = io.StringIO(source) if isinstance(source, str) else source
    signals = read(source, False, list(channels))
    assert_values(signals, expected)
    assert signals.channels == list(channels) and signals.targets is None


@pytest.mark.parametrize(
    "channels",
    [
        ["temp", *(f"x{at}" for at in range(9))],
        ["time", "id", "label"],
        ["t", "T"],
        ["heart rate at the wrist"],
        ["acc x (m/s²)", "a, b", "%"],
    ],
)
def test_channels_of_any_name_are_found(channels):
    values = np.random.default_rng(0).normal(size=(30, len(channels))).round(2)
    assert_values(text(csv(pd.DataFrame(values, columns=channels)), False, channels), [values])


def test_the_columns_of_training_need_not_be_there_to_predict():
    options = {"id_column": "k", "time_column": "n", "target": "d", "group_column": "who"}
    assert_values(read(long()[["x", "y"]][:10], False, ["x", "y"], **options), X[:1])
    assert_values(read(long()[["x", "y"]][:10], False, ["x", "y"], id_column=0), X[:1])
    with pytest.warns(UserWarning, match="has no column 'k'"):
        read(long(kk=1)[["kk", "x", "y"]], False, ["x", "y"], id_column="k")


def test_sequences_to_predict_are_not_merged_in_silence():
    frame = long().drop(columns=["time", "label"])
    with pytest.warns(UserWarning, match=r"set id_column to \['take'\]"):
        read(renamed := frame.rename(columns={"id": "take"}), False, ["x", "y"])
    assert_values(read(renamed, False, ["x", "y"], id_column="take"), X)
    assert_values(read(frame.assign(who=""), False, ["x", "y"], group_column="who"), X)
    frame = frame.assign(id=np.repeat([1, 2, 1, 2], 10), who=np.repeat(["ann", "bob"], 20))
    with pytest.warns(UserWarning, match=r"set id_column to \['id', 'who'\]"):
        read(frame, False, ["x", "y"])
    with refused("two groups"):
        read(frame, False, ["x", "y"], group_column="who")
    assert_values(read(frame, False, ["x", "y"], group_column="who", id_column=["who", "id"]), X)


@pytest.mark.parametrize("target", range(5))
def test_a_table_without_a_header_may_lack_its_target(target):
    order = ["id", "time", "x", "y"]
    order.insert(target, "label")
    options = {"id_column": order.index("id"), "time_column": order.index("time"), "target": target}
    channels = text(csv(frame := long()[order], header=False), **options).channels
    for source in frame, frame.drop(columns="label"):
        assert_values(text(csv(source, header=False), False, channels, **options), X)


def test_a_missing_channel():
    with refused("a.csv, line 2: the channel 'y' is missing.*Add it"):
        read(write("a.csv", csv(long().drop(columns="y"))), True, ["x", "y"])
    assert np.isnan(text(csv(long(y=NAN)), True, ["x", "y"]).values[0][:, 1]).all()
    with refused("item 0: the number of channels is 2, and must be 1"):
        read(X, False, ["0"])
    with refused("item 1: the number of channels is 1, and must be 2"):
        read([(X[0], "a"), (X[1, :, 0], "b")])
    assert_values(read(X, False, read((X, LABELS), channels=[1]).channels), X[..., 1])


# A sequence in each row


@pytest.mark.parametrize(
    ("separator", "spell"), [("\t", "{:g}"), (",", "{:g}"), ("  ", "{:.7e}"), ("\t", "{}")]
)
def test_ucr_files(separator, spell):
    rows = np.column_stack([[1, -1, 1, 12], X[..., 0]])
    rows[1, 7:], rows[2, 3] = NAN, NAN
    content = "\n".join(joined(map(spell.format, row), separator) for row in rows)
    signals = read(write("A_TRAIN.txt", content.replace("nan", "NaN")))
    assert_values(signals, [rows[0, 1:], rows[1, 1:7], rows[2, 1:], rows[3, 1:]])
    assert signals.targets == ["1", "-1", "1", "12"]


def test_rows_of_unequal_length():
    rows = [X[0, :, 0], X[1, :9, 0], X[2, :8, 0], X[3, :8, 0]]
    content = "\n".join(f"{y},{joined(x)}" for x, y in zip(rows, LABELS, strict=True))
    with refused("line 1: this row has 11 cells.*set wide to True"):
        text(content)
    assert_values(text(content, wide=True), rows)


def test_a_label_in_the_last_column():
    content = "\n".join(f"{joined(x)},{at % 2}" for at, x in enumerate(X[..., 0]))
    with refused("Set target"):
        text(content)
    with refused("set wide to True"):
        text(content, target=10)
    assert text(content, target=10, wide=True).targets == ["0", "1", "0", "1"]


def test_whole_readings_are_not_taken_for_labels():
    frame = pd.DataFrame(whole := (100 * X[..., 0]).astype(int))
    content = csv(frame.assign(label=[0, 1, 0, 1]), header=False)
    with refused("Set target .* 10 for the last, and set wide to True"):
        text(content)
    assert text(content, target=10, wide=True).targets == ["0", "1", "0", "1"]
    content = csv(frame, header=False, sep="\t")
    with refused("labels or readings.*set target to 0.*add a header"):
        text(content, False, ["0"])
    with pytest.warns(UserWarning, match="column 0 is left out"):
        assert_values(text(content, False, ["0"], target=0), whole[:, 1:])
    assert_values(text(content, False, ["0"], target=10), whole)
    assert_values(text(csv(frame.add_prefix("t")), False, ["0"], target=0), whole)


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("targets", [LABELS, [0.5, 1.5, 2.5, 0.1]])
@pytest.mark.parametrize("header", [range(10), 400 + 2.5 * np.arange(10), np.arange(-2, 8) / 10])
def test_a_header_of_numbers(header, targets, index):
    frame = pd.DataFrame(X[..., 0], columns=header)
    signals = text(frame.assign(label=targets).to_csv(index=index))
    assert_values(signals, X[..., 0])
    assert signals.targets == targets
    assert_values(text(frame.to_csv(index=index), False, ["0"]), X[..., 0])


def test_a_first_row_that_rises_is_no_header():
    rows = [np.arange(10.0), *X[..., 0]]
    content = "\n".join(f"{joined(x)},target" for x in rows)
    assert_values(text(content, target=10, wide=True), rows)


def test_numbered_columns_may_be_steps_or_channels():
    def named(prefix):
        return pd.DataFrame(X[..., 0]).add_prefix(prefix).assign(label=LABELS)

    for prefix in "", "t", "V", "att":
        assert_values(read(named(prefix)), X[..., 0])
    assert_values(read(named("sensor_")), [X[..., 0]])
    with refused("set wide to True"):
        read(named("f"))
    assert_values(read(named("f"), wide=True), X[..., 0])
    assert_values(read(named("f"), wide=False), [X[..., 0]])
    signals = read(named("t").assign(subject=[1, 1, 2, 2]), group_column="subject")
    assert signals.groups == ["1", "1", "2", "2"]
    with pytest.warns(UserWarning, match=r"\['age'\] are not used"):
        assert_values(read(named("t").assign(age=30)), X[..., 0])


# .ts


def test_ts_with_gaps_unequal_lengths_and_numbers():
    signals = text("@TargetLabel TRUE\n@Data\n1,?,3:4,5,NaN:7\n\n1, 2 ,?:3,4,?: 0.5\n")
    assert_values(signals, [[[1, 4], [NAN, 5], [3, NAN]], [[1, 3], [2, 4]]])
    assert (signals.targets, signals.mode) == ([7, 0.5], "regress")
    assert signals.places == ["the text, line 3", "the text, line 5"]
    assert_values(text("@classLabel false\n@data\n1,2:3,4", False), [[[1, 3], [2, 4]]])


@pytest.mark.parametrize("times", [(2, 10, 11), [f"2024-01-01 0{x}:30:00" for x in (1, 2, 3)]])
def test_ts_with_timestamps(times):
    line = "({1},5),({0},4):({0},1), ({2},?),({1},2):a\n".format(*times)
    content = f"@timeStamps true\n@classLabel true a\n@data\n{line}({times[0]},1)::a"
    assert_values(text(content), [[[4, 1], [5, 2]], [[1, NAN]]])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("@data\n1:2:a\n1:b", "line 4: the number of channels is 1, and must be 2"),
        ("@dimensions 2\n@data\n1:a", "line 4: the number of channels is 1, and must be 2"),
        ("@data\n1,2:3:a", "line 3: the channels have from 1 to 2 values"),
        ("@data\n1,x:a", "line 3: .*'x'"),
        ("@data\n1,2:3,4", "line 3: the label '3,4' is not among"),
        ("@data\n1,2:?", "line 3: this sequence has no target"),
        ("1,2:a", "line 2: .*Put @data above it"),
        ("", "has no line @data"),
        ("@data", "has no sequences"),
        ("@classLabel false\n@data\n1,2", "has no targets"),
        ("@timestamps true\n@data\n(1,2),(1,3):a", "line 4: .*each time once"),
    ],
)
def test_a_bad_ts_file(body, message):
    with refused(f"a.ts.*{message}"):
        read(write("a.ts", f"@classLabel true a b\n{body}"))


# Folders


@pytest.mark.parametrize("zipped", [False, True])
def test_a_folder_for_each_class(zipped):
    names = ["set/007/1.csv", "set/run/1.csv", "set/walk/1.csv", "set/walk/more/2.csv"]
    for name, x in zip(names, X, strict=True):
        write(name, csv(pd.DataFrame(x, columns=["w", "y"]).assign(time=range(10), subject=7)))
    write("set/README.md", "About")
    with zipfile.ZipFile("all.zip", "w") as archive:
        for name in names:
            archive.write(name)
    signals = read("all.zip" if zipped else "set", group_column="subject")
    assert_values(signals, X)
    assert (signals.targets, signals.mode) == (["007", "run", "walk", "walk"], "classify")
    assert signals.ids[3] == "walk/more/2.csv" and signals.groups == ["7"] * 4
    assert signals.places[1].endswith("set/run/1.csv, line 2")


def test_other_folders():
    for label, rows in long().groupby("label"):
        write(f"classes/{label}.csv", csv(rows.drop(columns="label").replace("d", "b")))
    assert read("classes").targets == ["007", "run", "walk", "walk"]
    for id_, rows in long().groupby("id"):
        write(f"files/{id_}.csv", csv(rows.drop(columns="id")))
        write(f"splits/{'train' if id_ < 'c' else 'test'}/{id_}.csv", csv(rows))
    assert read("files").targets == LABELS
    with refused("both training and test data"):
        read("splits")
    write("files/e.csv", "time,x,label\n1,2,a\n")
    with refused("e.csv has the columns .* Give every series the same columns"):
        read("files")


# Arrays


def test_arrays_with_the_channels_first_are_not_misread():
    ragged = [X[0].T, X[1, :7].T]
    for inputs in X.transpose(0, 2, 1), ragged, X[:, None, :, 0]:
        with refused(r"looks like \[channels, time\].*channels_first"):
            read((inputs, LABELS[: len(inputs)]))
    with refused("channels_first"):
        read(X.transpose(0, 2, 1), False, ["x", "y"])
    assert_values(read((ragged, [0, 1]), channels_first=True), [X[0], X[1, :7]])
    assert read((X.transpose(0, 2, 1), LABELS), channels_first=False).values[0].shape == (2, 10)
    smooth = np.sin(np.arange(30)[:, None] * 2 + np.arange(20) / 9)
    with pytest.warns(UserWarning, match="channels_first"):
        read([(smooth, "a")])


def test_targets_for_each_step_in_memory():
    signals = read([(X[0], X[0, :, 0]), (X[1, :2], [1, None])])
    assert signals.per_step
    np.testing.assert_array_equal(signals.targets[1], [1, NAN])
    assert read((X, X[..., :1] > 0)).targets[0].tolist() == (X[0, :, 0] > 0).tolist()
    recording = np.tile(X[0], (9, 1)), np.arange(90) // 30
    with refused("90 short sequences or one recording"):
        read(recording)
    assert_values(read(recording, per_step=True), [recording[0]])
    assert len(read(recording, per_step=False)) == 90
    with refused(r"item 1: the sequence has 10 steps, and its target has the shape \(3,\)"):
        read([(X[0], [1] * 10), (X[1], [1] * 3)])


def test_only_the_padding_of_a_whole_array_is_dropped():
    padded = np.ma.masked_array(X[..., 0], np.arange(10) >= np.array([[10], [4], [5], [10]]))
    assert list(map(len, read((padded, [0, 1, 0, 1])).values)) == [10, 4, 5, 10]
    steps = read(padded, False, ["0"], per_step=True)
    assert steps.per_step and list(map(len, steps.values)) == [10] * 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "Cannot read signals from nothing"),
        ([], "has no (sequences|targets)"),
        (X, "has no targets"),
        (list(X), "has no targets"),
        ((X, [0, 1]), "4 sequences and 2 targets"),
        ((X, 3), "has no sequences"),
        ([(X[0], "a"), X[1]], "item 1: this is no pair"),
        ([(X, "a")], r"item 0: .*shape is \(4, 10, 2\)"),
        ([([[1, 2], [3]], "a")], "item 0: this is no sequence of numbers"),
        ([(X[0] * 1j, "a")], "complex"),
        ([(X[0], "a"), (X[1], None)], "item 1: this sequence has no target"),
    ],
)
def test_bad_data_in_memory(source, message):
    with refused(message):
        read(source)


def test_bad_numpy_files():
    np.savez("a.npz", X=np.array([X[0], X[1, :3]], object), y=[0, 1])
    with refused("pickled"):
        read("a.npz")
    np.savez("a.npz", X_train=X, y_train=LABELS, X_test=X, y_test=LABELS)
    with refused("any test data in its own file"):
        read("a.npz")
    np.save("alone.npy", X)
    with refused("needs one file of targets"):
        read("alone.npy")
    np.save("alone_labels.npy", LABELS)
    assert read("alone.npy").targets == LABELS


# Public data


@pytest.mark.parametrize(
    ("name", "count", "lengths", "channels", "classes"),
    [
        ("ArrowHead_TRAIN", 36, (251, 251), 1, 3),
        ("BasicMotions_TEST", 40, (100, 100), 6, 4),
        ("ItalyPowerDemand_TEST", 1029, (24, 24), 1, 2),
        ("JapaneseVowels_TEST", 370, (7, 29), 12, 9),
        ("OSULeaf_TRAIN", 200, (427, 427), 1, 6),
    ],
)
def test_the_ucr_and_uea_archives(shared_data, name, count, lengths, channels, classes):
    signals = read(shared_data / f"sensors/ucr/{name}.ts.gz")
    found = list(map(len, signals.values))
    assert (len(signals), (min(found), max(found))) == (count, lengths)
    assert (len(signals.channels), len(set(signals.targets))) == (channels, classes)


def test_both_files_of_a_ucr_set_agree(shared_data):
    ts, tsv = (read(shared_data / f"sensors/ucr/GunPoint_TRAIN.{x}.gz") for x in ("ts", "tsv"))
    assert ts.fingerprint() == tsv.fingerprint()


def test_cmapss(shared_data):
    path = shared_data / "sensors/cmapss/test_FD001.txt.gz"
    signals = read(path, False, id_column=0, time_column=1)
    assert len(signals) == 100
    np.testing.assert_array_equal(np.concatenate(signals.values), np.loadtxt(path)[:, 2:])
