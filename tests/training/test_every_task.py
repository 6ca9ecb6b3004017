"""Every task, with its export, on two logical devices and on two workers, against one process."""

import json
from pathlib import Path

import pytest

from tests import zoo
from tests.cases import CASES
from tests.contract import stored
from tests.support import python
from tests.training.test_distribution import TWO_DEVICES, job, weights

# Without SOAP, whose basis magnifies rounding.
_DESCENT = {"optimizer": "adamw", "steps": 4}
_RIDGE = {"cell": "reservoir", "readout": "ridge"}
_CTC = _DESCENT | {"mode": "text", "bidirectional": True}
VARIANTS = {
    "charlm": [_DESCENT],
    "classify": [_DESCENT, _RIDGE],
    "forecast": [_DESCENT, _RIDGE],
    "glove": [{"optimizer": "keras", "batch_size": 8}],
    "handwriting": [_CTC, _RIDGE],
    "irregular": [_DESCENT],
    "signals": [_DESCENT, _RIDGE],
    "speech": [_CTC, _RIDGE],
    "tag": [_DESCENT | {"bidirectional": True}],
    "translate": [_DESCENT],
}
RUNS = """if True:
    import json, sys
    from tests.cases import CASES

    for task, data, options in json.loads(sys.argv[1]):
        print(json.dumps(CASES[task].run(data, **options).metrics), flush=True)
"""


@pytest.mark.slow
@pytest.mark.usefixtures("training_only")
@pytest.mark.parametrize("task", CASES)
def test_replicas_and_workers_give_the_weights_of_one_process(task):
    data, variants = CASES[task].write("data"), VARIANTS[task]

    def runs(name, **more):
        return [(task, data, x | more | {"out": f"{name}/{i}"}) for i, x in enumerate(variants)]

    python(
        TWO_DEVICES + "        exec(sys.argv[2])", json.dumps(runs("devices", device="all")), RUNS
    )
    codes, (chief, other) = job(*zip(runs("workers"), runs("unused"), strict=True), program=RUNS)
    assert codes == [0, 0] and len(chief) == len(variants) and chief == other
    for index, (_, _, options) in enumerate(runs("alone")):
        alone = CASES[task].run(data, **options)
        for name in ("devices", "workers"):
            assert Path(f"{name}/{index}/export/1/saved_model.pb").exists()
            zoo.assert_close(weights(f"{name}/{index}"), weights(alone.path), 1e-3)


OWN_MODEL = """if True:
    import keras_seq.layers, keras, tensorflow as tf
    from tests.contract import stored

    with tf.distribute.MultiWorkerMirroredStrategy().scope():
        print(stored.run("custom", steps=4, optimizer="adamw").path)
"""


@pytest.mark.slow
@pytest.mark.usefixtures("training_only")
def test_two_workers_train_a_model_of_your_own():
    assert job((None, None), program=OWN_MODEL) == ([0, 0], [["run"], ["run"]])
    found = weights("run")
    alone = stored.run("custom", steps=4, optimizer="adamw", overwrite=True)
    zoo.assert_close(found, weights(alone.path), 1e-4)
