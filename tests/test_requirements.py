"""What pyproject.toml declares, and the advice on what is missing."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging import markers
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from keras_seq import InputError, _extras
from keras_seq._extras import install_advice
from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = {
    x: PROJECT["optional-dependencies"][x] for x in ("gpu", "litert", "onnx", "sklearn", "tune")
}
# TensorFlow's platforms, and the extras that the index has no usable wheel for on each.
LACKING = {
    ("linux", "x86_64"): set(),
    ("linux", "aarch64"): {"gpu"},
    ("darwin", "arm64"): {"gpu"},
    ("win32", "AMD64"): {"gpu"},
}


def imported():
    for path in (ROOT / "keras_seq").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (x.name.partition(".")[0] for x in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def test_every_imported_library_is_declared():
    lines = [*PROJECT["dependencies"], *(line for lines in EXTRAS.values() for line in lines)]
    declared, owners = {Requirement(x).name for x in lines}, packages_distributions()
    modules = set(imported()) - sys.stdlib_module_names - {"keras_seq"}
    names = {x: set(map(canonicalize_name, owners.get(x, [x]))) for x in modules}
    assert not [x for x in modules if not names[x] & declared]


def test_keras_and_tensorflow_stay_at_the_minor_versions_tested():
    pins = {x.name: x.specifier for x in map(Requirement, PROJECT["dependencies"])}
    for name in ("keras", "tensorflow"):
        tested = sys.modules[name].__version__
        major, minor = map(int, tested.split(".")[:2])
        others = f"{major}.{minor - 1}.99", f"{major}.{minor + 1}"
        assert list(pins[name].filter([tested, *others])) == [tested]


@pytest.fixture(params=["clone", "installed"])
def _requirements_from(request, monkeypatch):
    if request.param == "installed":
        lines = list(PROJECT["dependencies"])
        for extra, line in ((x, y) for x in EXTRAS for y in EXTRAS[x]):
            library, _, marker = line.partition("; ")
            lines.append(f'{library}; {f"({marker}) and " if marker else ""}extra == "{extra}"')
        monkeypatch.setattr(_extras, "_PROJECT_FILE", Path("absent.toml"))
        monkeypatch.setattr(_extras.metadata, "requires", {"keras-seq": lines}.get)


@pytest.mark.usefixtures("_requirements_from")
@pytest.mark.parametrize(("system", "machine"), LACKING)
def test_advice_is_the_library_with_its_pin_where_the_platform_has_it(monkeypatch, system, machine):
    evaluate = markers.Marker.evaluate
    platform = {"sys_platform": system, "platform_machine": machine}
    monkeypatch.setattr(markers.Marker, "evaluate", lambda x, given: evaluate(x, given | platform))
    for extra, lines in EXTRAS.items():
        advice = install_advice(extra)
        if extra in LACKING[system, machine]:
            assert "for this platform" in advice and "WSL" in advice and "pip" not in advice
        else:
            assert advice.endswith("".join(f' "{Requirement(x.partition(";")[0])}"' for x in lines))


def test_a_library_that_is_too_old_gets_the_same_command(monkeypatch):
    monkeypatch.setattr(_extras.metadata, "version", lambda name: "3.6.1")
    with pytest.raises(InputError, match=r'optuna>=4, and 3.6.1 is installed.* "optuna>=4"$'):
        _extras.import_optional("optuna", "tune", "tune")


@pytest.mark.parametrize(
    ("has", "command"),
    [
        ({"pip", "uv"}, '"/my env/python" -m pip install'),
        ({"uv"}, 'uv pip install --python "/my env/python"'),
        (set(), 'pip --python "/my env/python" install'),
    ],
)
def test_the_command_installs_into_the_running_environment(monkeypatch, has, command):
    monkeypatch.setattr(sys, "executable", "/my env/python")
    monkeypatch.setattr(_extras, "find_spec", has.__contains__)
    monkeypatch.setattr(_extras.shutil, "which", has.__contains__)
    assert f'run: {command} "optuna>=' in install_advice("tune")


def test_nothing_installs_the_package_by_a_name_that_no_index_has():
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("keras_seq/**/*.py")]
    assert not [x for x in files if "keras-seq[" in x.read_text(encoding="utf-8")]
