"""Finds a task's name in a string of the shared code, which the import rule cannot see."""

import ast
import re

import pytest

from keras_seq.tasks import BUILT_IN
from tests.support import ROOT

SHARED = ["cli", "serving", "model_selection", "export", "training", "tasks/base"]
# "custom" is the one task that the registry does not list.
NAME = re.compile(
    rf"({'|'.join(BUILT_IN.keys() - {'custom'})})(\..*)?|.*\btasks\.({'|'.join(BUILT_IN)})\b.*"
)


def task_names(source):
    tree = ast.parse(source)
    docstrings = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    constants = (
        x for x in ast.walk(tree) if isinstance(x, ast.Constant) and id(x) not in docstrings
    )
    return [x.value for x in constants if isinstance(x.value, str) and NAME.fullmatch(x.value)]


@pytest.mark.parametrize("package", SHARED)
def test_shared_code_names_no_task(package):
    paths = list((ROOT / "keras_seq" / package).rglob("*.py"))
    named = {path.name: task_names(path.read_text(encoding="utf-8")) for path in paths}
    assert paths and not {name: found for name, found in named.items() if found}


def test_a_branch_on_a_name_is_found():
    assert task_names(
        '"""For glove."""\nif task == "glove": load("keras_seq.tasks.speech.view")'
    ) == [
        "glove",
        "keras_seq.tasks.speech.view",
    ]
