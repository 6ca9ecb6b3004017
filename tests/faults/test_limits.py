"""Input past each limit is refused, in a process with capped memory and CPU time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

if sys.platform != "linux":
    pytest.skip("the caps are Linux's", allow_module_level=True)

from tests.faults.reader_limits import CASES


@pytest.mark.parametrize("slow", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_input_past_each_limit_is_refused(slow):
    names = [name for name, case in CASES.items() if case.slow == slow]
    command = [sys.executable, "-m", "tests.faults.reader_limits", *names]
    lines = subprocess.check_output(command, cwd=Path(__file__).parents[2]).splitlines()
    found = list(map(json.loads, lines))
    assert [x["case"] for x in found] == names
    assert {x["case"]: x["said"] for x in found if not x["refused"]} == {}
