"""The training step, exported as StableHLO and replayed on JAX's CPU."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import ROOT, python

SCRIPT = """
    import runpy, sys
    _, absent, script, *arguments = sys.argv
    sys.modules.update(dict.fromkeys(absent.split()))  # importing these now fails
    sys.argv = [script, *arguments]
    sys.path.insert(0, script.rpartition("/")[0])
    runpy.run_path(script, run_name="__main__")
"""


def test_the_replay_needs_no_tensorflow_and_notices_a_wrong_number():
    sizes = "--cells", "lstm", "--units", 16, "--rows", 4, "--steps", 8
    python(SCRIPT, "", ROOT / "benchmarks/step_export.py", "steps", *sizes)
    replay = SCRIPT, "tensorflow keras torch", ROOT / "benchmarks/step_replay.py", "steps"
    rows = [line.split(" | ") for line in python(*replay).splitlines() if "-16-" in line]
    assert len(rows) == 4
    assert all(float(row[1]) < 1e-3 for row in rows)

    for other in set(Path("steps").iterdir()) - set(Path("steps").glob("classify-*")):
        other.unlink()
    path = Path("steps/classify-lstm-16-float32.expected.npz")
    *others, last = np.load(path).values()
    np.savez(path, *others, 1.05 * last)
    with pytest.raises(AssertionError, match="past its tolerance"):
        python(*replay)
