"""What the commands print into a narrow code page, a closed pipe and a full disk."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import keras_seq
from keras_seq.cli import main
from keras_seq.data.io.files import open_single_file
from keras_seq.runs.folder import Record, RunFolder
from tests.contract import stored
from tests.support import environment

TEXT = "Ёж 猫 🦊 é"


class Output(io.RawIOBase):
    def __init__(self, error=None, terminal=False):
        self.content, self.error, self.terminal = b"", error, terminal

    def writable(self):
        return True

    def isatty(self):
        return self.terminal

    def write(self, data):
        if self.error:
            raise OSError(self.error, os.strerror(self.error))
        self.content += bytes(data)
        return len(data)


def redirect(monkeypatch, name, **kind):
    """As Windows opens a redirected stream in Western Europe."""
    output = Output(**kind)
    monkeypatch.setattr(sys, name, io.TextIOWrapper(output, "cp1252", write_through=True))
    return output


def stand_in(monkeypatch, task):
    RunFolder("run").write(Record(task, {}, {}))
    model = SimpleNamespace(generate=lambda *_, **__: [TEXT], report=lambda *_, **__: TEXT)
    monkeypatch.setattr(keras_seq, "load", lambda _, device: model)


@pytest.mark.parametrize(
    ("task", "line"), [("charlm", "generate run"), ("classify", "evaluate run a --report")]
)
def test_a_file_gets_any_text_as_utf8(monkeypatch, task, line):
    stand_in(monkeypatch, task)
    output = redirect(monkeypatch, "stdout")
    assert main(line.split()) == 0
    assert output.content.decode().splitlines() == [TEXT]


def test_messages_in_a_file_are_utf8_too(monkeypatch):
    errors = redirect(monkeypatch, "stderr")
    assert main(["charlm", TEXT]) == 2 and TEXT in errors.content.decode()


def test_a_narrow_terminal_keeps_its_encoding_and_gets_escapes(monkeypatch):
    stand_in(monkeypatch, "charlm")
    output = redirect(monkeypatch, "stdout", terminal=True)
    assert main(["generate", "run"]) == 0
    assert output.content.splitlines() == [TEXT.encode("cp1252", "backslashreplace")]


@pytest.mark.parametrize(
    "task", ["classify", "forecast", "handwriting", "irregular", "speech", "translate"]
)
def test_predict_does_not_blame_its_input_for_its_output(monkeypatch, capsys, task):
    model = stored.opened(task)
    monkeypatch.setattr(keras_seq, "load", lambda _, device: model)
    (data,) = (stored.FOLDER / task / "data").glob("*.*")
    line = ["predict", str(stored.FOLDER / task / "run"), str(data)]
    line += ["--times", "100"] if task == "irregular" else []
    for closed_pipe in (errno.EPIPE, errno.EINVAL):  # the second is Windows's
        redirect(monkeypatch, "stdout", error=closed_pipe)
        assert main(line) == 141 and not capsys.readouterr().err
    redirect(monkeypatch, "stdout", error=errno.ENOSPC)
    assert main(line) == 2
    assert capsys.readouterr().err.startswith("keras-seq: Cannot write the output: No space")


def test_a_closed_pipe_is_no_fault_of_a_file_that_is_open():
    Path("a.txt").touch()
    with pytest.raises(BrokenPipeError), open_single_file("a.txt"):
        raise BrokenPipeError


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_process_ends_quietly_on_a_closed_pipe(stream):
    """Even if its output is so short that it waits in a buffer until the end."""
    code = f"""
import sys, keras_seq.cli as cli
def serve() -> None:
    print("short", file=sys.{stream})
cli.serve = serve
sys.exit(cli.main(["serve"]))
"""
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, stream: closed}
        variables = environment(PYTHONUNBUFFERED="")
        done = subprocess.run([sys.executable, "-c", code], env=variables, **streams)
    assert (done.returncode, done.stdout or done.stderr or b"") == (141, b"")
