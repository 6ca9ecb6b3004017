"""A stored run meets a full disk, or has its files damaged."""

import shutil
from pathlib import Path

import numpy as np

import keras_seq
from keras_seq.runs.folder import RunFolder


def outlasts(case, data, run, steps, shortage):
    """Train `run` on to `steps` inside `shortage`. Returns the refusal, once it has been mended."""
    try:
        with shortage:
            case.run(data, out=run, resume=True, steps=steps)
    except keras_seq.InputError as error:
        message = str(error)
    else:
        return None
    assert "Cannot write" in message and "Make room" in message, message
    assert case.predict(keras_seq.load(run))
    assert Path(run, "export/1/saved_model.pb").stat().st_size
    assert not list(Path(run).rglob(".partial-*"))
    return message


def damaged(whole, draw):
    """`whole` cut short, with a bit flipped, or with a stretch of zeros."""
    at, kind = int(draw.integers(len(whole))), draw.integers(3)
    middle = bytes([whole[at] ^ 1 << draw.integers(8)]) if kind == 1 else bytes(512)
    return whole[:at] + (middle + whole[at + len(middle) :] if kind else b"")


def refusals_of_damage(run, scratch, trials, seed=0):
    """How many damaged models and checkpoints were refused. The rest must read as they were."""
    from keras_seq.runs.model_file import load_model
    from keras_seq.training import checkpoint

    def weights(path):
        return load_model(path).get_weights()

    def arrays(path):
        with checkpoint._open_checkpoint(path) as stored:
            return [stored[name] for name in names]

    draw, refused = np.random.default_rng(seed), 0
    folder = RunFolder(shutil.copytree(run, Path(scratch, "damaged")))
    with np.load(folder.checkpoint) as stored:
        names = list(stored)
    for path, read in ((folder.model, weights), (folder.checkpoint, arrays)):
        whole, expected = path.read_bytes(), read(path)
        for _ in range(trials):
            path.write_bytes(damaged(whole, draw))
            try:
                found = read(path)
            except keras_seq.InputError as error:
                assert str(path) in str(error)
                refused += 1
            else:
                np.testing.assert_equal(found, expected)
    return refused
