"""A short form of benchmarks/faults_load.py."""

import sys

import pytest

from tests.cases import CASES
from tests.contract import stored
from tests.faults import crowd
from tests.serving.support import serving
from tests.support import usually

USUAL = "charlm", "speech"  # a stream and a file


@pytest.mark.parametrize("task", usually(USUAL, list(CASES)))
def test_a_crowd_gets_the_answers_that_each_client_would_alone(task):
    memory = crowd.resident_megabytes if sys.platform == "linux" else float
    with serving(task, stored.opened(task)) as client:
        first = crowd.together(client.port, task, lambda seed: seed < crowd.CLIENTS)
        before = memory()
        answers = crowd.together(client.port, task, lambda seed: seed < 4 * crowd.CLIENTS)
        assert not crowd.changed_when_alone(client.port, task, answers)
        assert memory() < before + 100  # a graph for each new length would take more
    assert first.items() <= answers.items()
    assert not {seed: x.status for seed, x in answers.items() if not x.expected}
    assert {x.status for x in answers.values()} >= {200, 400, 422}
