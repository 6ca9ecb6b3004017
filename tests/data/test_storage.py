"""A folder is replaced in two renames. Whatever happens around them, a whole copy remains."""

import errno
import os
import shutil
from functools import partial
from pathlib import Path

import pytest

from keras_seq import InputError
from keras_seq.data.io.storage import atomic_write, find_stored, remove

PATH = Path("run/export")
DENIED = PermissionError(errno.EACCES, "Permission denied")


def write(text, path=PATH):
    with atomic_write(path) as new:
        new.mkdir()
        (new / "a").write_text(text)


def found(run="run"):
    return {x.parent.name: x.read_text() for x in Path(run).glob("*/a")}


def before_renames(patch, action):
    """Call `action` with the name of whatever is about to be renamed."""

    def renaming(rename, source, target):
        action(Path(source).name)
        rename(source, target)

    for name in ("rename", "replace"):
        patch.setattr(os, name, partial(renaming, getattr(os, name)))


def failing(error, *sources):
    def action(source):
        if source in sources:
            raise error

    return action


@pytest.fixture(autouse=True)
def _stored(_scratch_directory):
    write("old")


@pytest.mark.parametrize("source", ["export", ".partial-export"])
@pytest.mark.parametrize(
    ("error", "raised"), [(DENIED, InputError), (KeyboardInterrupt(), KeyboardInterrupt)], ids=repr
)
def test_a_failure_of_either_rename_leaves_the_earlier_folder(monkeypatch, source, error, raised):
    before_renames(monkeypatch, failing(error, source))
    with pytest.raises(raised):
        write("new")
    assert found() == {"export": "old"}


def test_a_folder_that_cannot_be_put_back_is_kept_and_named(monkeypatch):
    with monkeypatch.context() as patch:
        before_renames(patch, failing(DENIED, ".partial-export", ".old-export"))
        for text in ("new", "newer"):
            with pytest.raises(InputError, match=r"is now in run.\.old-export: rename"):
                write(text)
            assert found() == {".old-export": "old", ".partial-export": "new"}
    write("newest")
    assert found() == {"export": "newest"}


@pytest.fixture
def killed(monkeypatch):
    """What a kill before each rename would leave."""
    copies = []

    def copy(_):
        copies.append(shutil.copytree("run", Path(f"killed-{len(copies)}")))

    with monkeypatch.context() as patch:
        before_renames(patch, copy)
        write("new")
    return copies


def test_after_a_kill_a_whole_copy_is_found_and_outlives_a_failed_write(killed):
    for run, text in zip(killed, ["old", "old", "new"], strict=True):
        assert (find_stored(run / "export") / "a").read_text() == text
        with pytest.raises(KeyError), atomic_write(run / "export"):
            raise KeyError
        assert found(run) == {"export": text}


def test_a_removed_folder_does_not_come_back(killed):
    for run in killed:
        remove(run / "export")
        assert not find_stored(run / "export").exists()


def test_a_write_succeeds_even_if_the_earlier_copy_cannot_be_deleted(monkeypatch):
    def refuse(_):
        raise DENIED

    monkeypatch.setattr(shutil, "rmtree", refuse)
    write("new")
    assert found()["export"] == "new" and ".old-export" not in found()
