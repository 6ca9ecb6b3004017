import re
import signal
import subprocess
import sys
import warnings
from pathlib import Path

import pytest

from keras_seq.cli import main
from keras_seq.runs.folder import Record, RunFolder
from keras_seq.serving.listening import listen
from tests.contract import stored
from tests.serving.support import Client
from tests.support import environment


def recorded(task):
    """A run with no model, since these errors must come before one is loaded."""
    Path("run").mkdir()
    RunFolder("run").write(Record(task, {}, {}))
    return "run"


def refusal(capsys, *arguments):
    assert main(["serve", *map(str, arguments)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize(
    ("task", "words"),
    [("custom", "has no view"), ("../cli", "unknown task"), (["glove"], "unknown task")],
)
def test_a_task_without_a_view(task, words, capsys):
    assert words in refusal(capsys, recorded(task))


def test_a_port_in_use_and_other_early_errors(capsys):
    run = recorded("glove")
    with listen("127.0.0.1", 0) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal(capsys, run, "--port", port)
    assert "65,535" in refusal(capsys, run, "--port", 70000)
    assert "--host" in refusal(capsys, run, "--host", "a..b")  # no name, so nothing is looked up
    assert "not a run" in refusal(capsys, "absent")
    assert "model.keras" in refusal(capsys, run, "--port", 0)


def test_onednn_is_turned_off_before_tensorflow_loads():
    script = """
import os, sys
from keras_seq.cli import main
os.environ.pop("TF_ENABLE_ONEDNN_OPTS", None)
main(["serve", "absent"])
print(os.environ["TF_ENABLE_ONEDNN_OPTS"], "tensorflow" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment())
    assert done.stdout.split() == [b"0", b"False"]


def test_a_warning_about_a_request_is_shown_and_not_remembered(monkeypatch, capsys):
    def warn(*_):
        warnings.warn_explicit("line 9 is odd", UserWarning, "", 0, registry=remembered)

    remembered = {}
    monkeypatch.setattr("keras_seq.serving.server.Server.run", warn)
    with warnings.catch_warnings(action="default"):
        assert main(["serve", str(stored.FOLDER / "glove/run"), "--port", "0"]) == 0
    assert "line 9 is odd" in capsys.readouterr().err and set(remembered) <= {"version"}


def test_the_command_says_one_line_outlives_rude_clients_and_stops_on_ctrl_c(trained):
    command = [sys.executable, "-m", "keras_seq", "serve", str(trained.path), "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, env=environment(), **pipes) as server:
        try:
            client = Client(re.findall(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0])
            body = '{"length": 10000}'
            for promised in len(body), 99:  # they hang up during the answer, and the request
                with client.connect() as connection:
                    headers = {"Content-Type": "application/json", "Content-Length": promised}
                    connection.request("POST", "/api/stream", body, headers)
            assert client.post("generate", seed=1).json()["text"] == trained.model.generate(seed=1)
            server.send_signal(signal.SIGINT)
            assert server.communicate(timeout=20) == ("", "") and server.returncode == 130
        finally:
            server.kill()
