"""Damaged files give a result or an `InputError`. `benchmarks/faults_fuzz.py` tries far more."""

import pytest

from tests.faults.reader_fuzz import FUZZED, damaged, fuzz, stretched


@pytest.mark.parametrize("name", FUZZED)
def test_damage_gives_a_result_or_an_input_error(name):
    tally, faults = fuzz(name, damaged, range(30))
    assert not faults
    assert tally["refused"]  # or the damage never reached the parser


@pytest.mark.slow
@pytest.mark.parametrize("name", FUZZED)
def test_a_long_run_of_one_mark_is_no_hang(name):
    assert not fuzz(name, stretched, range(5))[1]
