"""One other process, with TensorFlow alone, in which all tests try their exports."""

import json
import subprocess
import sys
import textwrap
from functools import cache
from pathlib import Path

import numpy as np

from tests.support import QUICK_COMPILING, RARE_COLLECTION, environment

_CHILD = """
import contextlib, io, json, os, sys, traceback

absent = "keras_seq", "keras", "jax", "sentencepiece", "tensorflow_text"
sys.modules.update(dict.fromkeys(absent))  # importing these now fails
replies = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
for line in sys.stdin:
    folder, code, *sys.argv[1:] = json.loads(line)
    os.chdir(folder)
    failure = None
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            exec(code, {})
        except BaseException:
            failure = traceback.format_exc()
    print(json.dumps([printed.getvalue(), failure]), file=replies, flush=True)
"""
_ASKING = """
    import json, sys
    import numpy as np, tensorflow as tf

    signatures, answers = tf.saved_model.load(sys.argv[1]).signatures, {}
    for name, inputs in json.loads(sys.argv[2]).items():
        specs = signatures[name].structured_input_signature[1]
        found = signatures[name](**{x: tf.constant(y, specs[x].dtype) for x, y in inputs.items()})
        answers |= {x: np.asarray(y).tolist() for x, y in found.items()}
    print(json.dumps(answers, default=bytes.decode))
"""


@cache
def _child():
    """It ends with its input, and so with this process."""
    command = [sys.executable, "-c", RARE_COLLECTION + _CHILD]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    variables = environment(PYTHONPATH="", **QUICK_COMPILING)
    return subprocess.Popen(command, text=True, env=variables, **pipes)


def without_us(code, *arguments):
    """Run `code` in this folder, where `keras_seq` cannot be imported. Returns what it printed."""
    child, request = _child(), [Path.cwd(), textwrap.dedent(code), *arguments]
    print(json.dumps(list(map(str, request))), file=child.stdin, flush=True)
    if not (reply := child.stdout.readline()):
        _child.cache_clear()
        raise AssertionError(f"The process ended with {child.wait()}.")
    printed, failure = json.loads(reply)
    assert not failure, failure
    return printed


def asked(export, requests):
    """A SavedModel's outputs, as nested lists. `requests` has the inputs of some signatures."""
    listed = json.dumps(requests, default=lambda x: np.asarray(x).tolist())
    return json.loads(without_us(_ASKING, export, listed))
