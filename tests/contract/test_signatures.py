"""Editors and type checkers see the options of each `run`, of `train` and of the estimators."""

import ast
import dataclasses
import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import keras_seq
from tests.support import ROOT

TASKS = [name for name in keras_seq.tasks.BUILT_IN if name != "custom"]
FUNCTIONS = [*(f"keras_seq.tasks.{name}.run" for name in TASKS), "keras_seq.train"]
ESTIMATORS = [f"keras_seq.sklearn.{name}" for name in keras_seq.sklearn.__all__]


def test_every_task_is_a_public_name():
    assert set(TASKS) < set(keras_seq.tasks.__all__)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_signature_and_the_help_list_the_options(name):
    function = pydoc.locate(name)
    parameters = inspect.signature(function).parameters.values()
    options = dataclasses.fields(sys.modules[function.__module__].Options)
    listed = {x.name: x.default for x in parameters if x.kind == x.KEYWORD_ONLY}
    assert listed == {x.name: x.default for x in options}
    assert [x.name for x in parameters if x.name not in listed] in (["data"], ["model", "data"])
    shown = pydoc.render_doc(function)
    assert "seed: int = 0" in shown and function.__doc__.splitlines()[0] in shown


def test_labels_as_a_second_argument_get_the_right_form():
    with pytest.raises(TypeError, match=r"run\(\(inputs, labels\)\)"):
        keras_seq.tasks.classify.run(["a text"], ["a label"])


def list_documented_calls():
    """From the docs' blocks, with `anything` for each value that has a name in it."""
    names = {x.split(".", x.count(".") - 1)[-1]: x for x in FUNCTIONS}
    names |= {x.rpartition(".")[2]: x for x in ESTIMATORS}
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        text = page.read_text(encoding="utf-8")
        blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        for call in (x for y in blocks for x in ast.walk(ast.parse(y)) if isinstance(x, ast.Call)):
            if name := names.get(".".join(ast.unparse(call.func).split(".")[-2:])):
                arguments = [_write_value(x) for x in call.args]
                arguments += [f"{x.arg}={_write_value(x.value)}" for x in call.keywords if x.arg]
                yield f"{name}({', '.join(arguments)})"


def list_documented_options():
    """A call for each option that a task's page sets in backticks."""
    pages = {"tagged-text": "tag", "signal-files": "signals", "series": "forecast"}
    pages |= {"ink": "handwriting", "audio": "speech", **{x: x for x in TASKS}}
    for page, task in pages.items():
        text = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8")
        options = inspect.signature(getattr(keras_seq.tasks, task).run).parameters
        for name, value in re.findall(r"`(\w+)=([^`=\n]+)`", text):
            if name in options and "..." not in value:
                value = _write_value(ast.parse(value, mode="eval"))
                yield f"keras_seq.tasks.{task}.run(anything, {name}={value})"


def _write_value(node):
    is_literal = not any(isinstance(x, ast.Name) for x in ast.walk(node))
    return ast.unparse(node) if is_literal else "anything"


def write_program():
    """Each wrong line ends with a comment that says so."""
    documented = [*list_documented_calls(), *list_documented_options()]
    assert len(documented) > 80
    lines = ["from typing import Any", "import keras_seq", "anything: Any = ...", *documented]
    lines.append("keras_seq.tasks.charlm.run().path.exists()")
    lines.append("keras_seq.tasks.classify.run(data='a.csv').paths  # wrong")
    for name in [*FUNCTIONS, *ESTIMATORS]:
        data = "" if name in ESTIMATORS else "data='a', "
        start = f"{name}({'anything, ' if name.endswith('train') else ''}{data}"
        lines.append(f"{start}epochs=2, device='cpu')")
        lines += [f"{start}{x})  # wrong" for x in ("epoch=2", "epochs='2'", "device='tpu'")]
    Path("program.py").write_text("\n".join(lines), encoding="utf-8")
    return {number for number, line in enumerate(lines, 1) if line.endswith("# wrong")}


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_a_type_checker_accepts_the_docs_and_flags_a_wrong_name_or_type(checker):
    pytest.importorskip(checker)
    wrong = write_program()
    Path("keras_seq").symlink_to(ROOT / "keras_seq")
    flags = ["--ignore-missing-imports", "--follow-imports=silent"] if checker == "mypy" else []
    command = [sys.executable, "-m", checker, *flags, "program.py"]
    printed = subprocess.run(command, capture_output=True, text=True).stdout
    flagged = re.findall(r"program\.py:(\d+):[\d -]*error", printed)
    assert set(map(int, flagged)) == wrong, printed
