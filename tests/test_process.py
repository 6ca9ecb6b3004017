"""The caller's process is the same after a call as before it, and keeps nothing of a run."""

import csv
import gc
import json
import logging
import os
import random
import signal
import subprocess
import sys
import warnings
import weakref
from contextlib import contextmanager

import keras
import matplotlib
import numpy as np
import pytest
import tensorflow as tf

import keras_seq
from keras_seq import cells, layers
from keras_seq._tensorflow_log import filter_tensorflow_log
from keras_seq.data.io import tfds
from keras_seq.training.random_state import forked_generators, seed_generators
from tests import zoo
from tests.cases import CASES, word_pairs
from tests.data import tfds_support
from tests.support import TINY, environment, prose, python, usually


def settings():
    return {
        "environment": dict(os.environ),
        "root logger": (logging.root.level, list(logging.root.handlers)),
        "loggers": [logging.getLogger(name).level for name in ("absl", "tensorflow")],
        "warnings": (list(warnings.filters), warnings.showwarning),
        "signals": [signal.getsignal(x) for x in (signal.SIGINT, signal.SIGTERM)],
        "csv": csv.field_size_limit(),
        "numpy": np.geterr(),
        "matplotlib": dict.copy(matplotlib.rcParams),
        "policy": keras.config.dtype_policy().name,
        "collector": (gc.isenabled(), gc.get_threshold()),
    }


def seeded_draws():
    """A function that takes the next number from each generator that a program may use."""
    keras.utils.set_random_seed(123)
    in_a_graph = tf.function(lambda: tf.random.uniform(()))
    return lambda: [
        random.random(),
        np.random.normal(),
        float(tf.random.uniform(())),
        float(tf.random.uniform((), seed=1)),
        float(in_a_graph()),
        float(keras.random.uniform(())),
    ]


@contextmanager
def leaving_no_trace():
    draw = seeded_draws()
    expected = draw(), draw()
    draw = seeded_draws()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logging.root, "handlers", [])  # pytest has added its own
        first, before = draw(), settings()
        yield
        assert settings() == before
    assert (first, draw()) == expected


@pytest.mark.parametrize("task", usually(["classify"], sorted(CASES)))
def test_a_run_and_its_model_leave_no_trace_and_are_freed(task):
    case = CASES[task]
    with leaving_no_trace():
        result = case.run(case.write("."))
        loaded = keras_seq.load(result.path)
        case.predict(loaded)
    held = [weakref.ref(x.keras_model.weights[0].value) for x in (result.model, loaded)]
    del result, loaded
    gc.collect()
    assert [x() for x in held] == [None, None]


@pytest.mark.slow
@pytest.mark.parametrize("task", sorted(CASES))
def test_a_further_run_adds_no_graph(task):
    def graphs_after_a_run():
        case.predict(case.run(case.write(".")).model)
        while gc.collect():
            pass
        return sum(issubclass(type(x), tf.Graph) for x in gc.get_objects())

    case = CASES[task]
    assert graphs_after_a_run() == graphs_after_a_run()


def test_train_leaves_no_trace(training_only):
    model = keras.Sequential([keras.Input((None, 3)), layers.GRU(4, dropout=0.1)])
    data = zoo.inputs(8, 5), np.zeros((8, 4), "float32")
    with leaving_no_trace():
        keras_seq.train(model, data, loss="mse", steps=2, verbose=False)


@pytest.mark.parametrize("format", usually([], ["savedmodel", "litert"]))
def test_an_export_leaves_no_trace(trained, format):
    with leaving_no_trace():
        keras_seq.export(trained.path, format, out="exported")


@pytest.mark.slow
def test_compare_leaves_no_trace():
    with leaving_no_trace():
        keras_seq.compare("charlm", [prose(150)], cells=["elman"], seeds=1, **TINY)


@pytest.mark.slow
def test_tune_leaves_no_trace():
    options = CASES["glove"].options | {"validation": word_pairs(".")}
    with leaving_no_trace():
        keras_seq.tune("glove", CASES["glove"].write("."), trials=2, **options)


@pytest.mark.slow
def test_reading_a_tfds_set_leaves_no_trace(monkeypatch):
    from tensorflow_datasets import features

    kinds = features.FeaturesDict({"text": features.Text()})
    name = tfds_support.stored(monkeypatch, kinds, {"train": [{"text": "a"}]})
    with leaving_no_trace():
        assert len(list(tfds.read_texts(name))) == 1


def test_a_refused_run_leaves_no_trace():
    with leaving_no_trace(), pytest.raises(keras_seq.InputError, match="Cannot make the cell"):
        keras_seq.tasks.charlm.run([prose(50)], cell=lambda: None, **TINY)


def test_a_seed_gives_the_weights_that_keras_gives_for_it():
    def weights():
        made = cells.GRUCell(3), cells.ReservoirCell(3)
        for cell in made:
            cell.build((None, 2))
        return [x.tolist() for cell in made for x in cell.get_weights()]

    keras.utils.set_random_seed(7)
    expected = weights()
    with forked_generators():
        seed_generators(7)
        assert weights() == expected


def test_runs_that_overlap_as_in_threads_give_the_generators_back():
    before, first, second = random.getstate(), forked_generators(), forked_generators()
    first.__enter__()
    seed_generators(0)
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert random.getstate() == before


def test_a_users_traced_model_is_freed():
    layer = layers.Elman(2)
    tf.function(layer).get_concrete_function(tf.TensorSpec([1, 3, 1]))
    kernel = weakref.ref(layer.cell.kernel)
    del layer
    gc.collect()
    assert kernel() is None


def test_only_chatter_is_removed_from_the_log(capfd):
    start = "0000 00:00:1798599340.164169   28778 a.cc:57]"
    trace = "=== Source Location Trace: === \nexternal/xla/cuda_status.cc:50\n\n"
    chatter = [
        f"I{start} This binary is optimized\nTo enable the following instructions: AVX2\n",
        f"E{start} failed call to cuInit: Failed call to cuInit: UNKNOWN ERROR (303)\n{trace}",
        f"E{start} oneDNN supports DT_INT32 only on platforms with AVX-512.\n",
    ]
    faults = [
        "A line from Python\n",
        f"E{start} failed call to cuInit: CUDA_ERROR_SYSTEM_DRIVER_MISMATCH\n{trace}",
        f"W{start} Cannot dlopen some GPU libraries.\n",
    ]
    with filter_tensorflow_log():
        os.write(2, "".join(x + y for x, y in zip(chatter, faults, strict=True)).encode())
    assert capfd.readouterr().err == "".join(faults)


USERS_PROGRAM = """
    import json, logging, os, random, warnings
    import numpy as np
    random.seed(0), np.random.seed(0)
    # our import
    import keras
    import tensorflow as tf
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    tf.config.threading.set_inter_op_parallelism_threads(1)  # raises once TensorFlow has started
    model = keras.Sequential([keras.Input((4, 64)), keras.layers.GRU(64), keras.layers.Dense(3)])
    print(json.dumps({
        "outputs": model.predict(keras.random.normal((2, 4, 64)), verbose=0).tolist(),
        "draw": np.random.rand(),
        "names": [layer.name for layer in model.layers],
        "oneDNN": IsMklEnabled(),
        "environment": os.environ | {"PYTEST_CURRENT_TEST": ""},
        "warnings": list(map(str, warnings.filters)),
        "handlers": len(logging.root.handlers),
    }))
"""


@pytest.fixture(scope="module")
def without_us():
    return json.loads(python(USERS_PROGRAM))


IMPORTS = "keras_seq.layers", "keras_seq", "keras_seq.cells", "keras_seq.losses"


@pytest.mark.parametrize("module", usually(IMPORTS[:1], IMPORTS))
def test_an_import_changes_nothing_for_a_users_program(module, without_us):
    assert (
        json.loads(python(USERS_PROGRAM.replace("# our import", f"import {module}"))) == without_us
    )


STARTS = {
    "command": """
from keras_seq.__main__ import main
sys.argv[1:] = "charlm book.txt --steps 2 --units 8 --batch-size 4 --no-verbose".split()
assert main() == 0
""",
    "library": """
import random, numpy as np
before = dict(os.environ)
random.seed(0), np.random.seed(0)
keras_seq.tasks.charlm.run("book.txt", steps=2, units=8, batch_size=4, verbose=False)
for name in "TF_CPP_MIN_LOG_LEVEL", "TF_ENABLE_ONEDNN_OPTS":
    assert os.environ.get(name) == before.get(name)
assert not logging.root.handlers
assert random.random() == random.Random(0).random()
assert np.random.rand() == np.random.RandomState(0).rand()
""",
}
# A setting that TensorFlow cannot parse makes it log an error, and go on.
AFTERWARDS = """
import tensorflow as tf
from tensorflow.python.util._pywrap_util_port import IsMklEnabled
assert IsMklEnabled() or platform.machine() != "x86_64"
os.environ["TF_SYNC_ON_FINISH"] = "perhaps"
tf.compat.v1.Session(graph=tf.Graph()).close()
"""


@pytest.mark.parametrize("start", usually(["command"], STARTS))
def test_a_task_has_onednn_and_shows_tensorflows_errors_alone(start):
    CASES["charlm"].write(".")
    code = f"import logging, os, platform, sys, keras_seq\n{STARTS[start]}{AFTERWARDS}"
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=environment()
    )
    assert done.returncode == 0, done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("E") and "TF_SYNC_ON_FINISH" in line


def test_no_task_or_command_reaches_tensorflow_without_the_tasks_settings():
    python("""
        import os, random, sys
        state = random.getstate()
        import keras_seq
        from keras_seq.cli import main
        from tests.cases import CASES, word_pairs

        class Reached(BaseException):
            pass

        class Finder:
            def find_spec(self, name, *_):
                if name in ("keras", "tensorflow"):
                    raise Reached(os.environ.get("TF_CPP_MIN_LOG_LEVEL"))

        def check(function, *arguments, **options):
            try:
                function(*arguments, **options)
            except Reached as reached:
                assert reached.args == ("1",), arguments
            else:
                raise AssertionError(arguments)

        sys.meta_path.insert(0, Finder())
        stored = os.path.join(os.path.dirname(keras_seq.__path__[0]), "tests/contract/stored_runs")
        for task, case in CASES.items():
            data, run = case.write(task), f"{stored}/{task}/run"
            scored = {"validation": word_pairs(".")} if task == "glove" else {}
            check(case.run, data)
            if task != "glove":
                check(keras_seq.compare, task, data, **case.options)
            check(keras_seq.tune, task, data, trials=2, **case.options, **scored)
            check(keras_seq.load, run)
            check(keras_seq.export, run, out="exported")
        assert random.getstate() == state  # which the imports on the way have not drawn from
        for task, case in CASES.items():
            data, run = case.write(task), f"{stored}/{task}/run"
            check(main, ["evaluate", run, data])
            check(main, ["generate", run] if task == "charlm" else ["serve", run, "--port", "0"])
    """)


def test_the_callers_dtype_policy_does_not_reach_a_task(training_only):
    case = CASES["irregular"]
    data, original = case.write("data"), keras.config.dtype_policy()
    expected = case.predict(case.run(data, steps=1).model)
    keras.config.set_dtype_policy("mixed_bfloat16")
    try:
        result = case.run(data, steps=1)
        assert case.predict(result.model) == case.predict(keras_seq.load(result.path)) == expected
        assert keras.config.dtype_policy().name == "mixed_bfloat16"
    finally:
        keras.config.set_dtype_policy(original)
