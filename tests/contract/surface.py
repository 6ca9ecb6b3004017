"""What the user docs show of the package, one fact a line, as `surface.txt` must list it.

    python -m tests.contract.surface

adds what is new to that file, and takes out what the docs no longer show. It takes out nothing that
has gone from the code: that needs an upgrade step in CHANGELOG.md, and an edit by hand.
"""

import dataclasses
import inspect
import io
import re
import sys
import warnings
from contextlib import chdir, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import keras_seq
from keras_seq.cli import main
from tests.contract import stored
from tests.support import ROOT

LIST = Path(__file__).with_name("surface.txt").resolve()
_SPECIAL = "__call__", "__contains__", "__getitem__", "__iter__", "__len__"
_NOT_IN_ALL = {"keras_seq": ["data", "sklearn"], "keras_seq.tasks": ["base"]}
# The docs use these words for something else.
_HOMONYMS = (
    "predictor classify.classes",
    "predictor custom.loss",
    "predictor speech.read",
    "keras_seq.tasks.base.Pair.actual",
)
_FOR_DEVELOPERS = "architecture", "internals", "benchmarks"
_PAGES = {"custom": ["train"], "speech": ["speech", "handwriting"]}


def listed():
    return set(LIST.read_text(encoding="utf-8").splitlines())


@cache
def _code_in(*pages):
    """The code of these pages, in blocks and in backticks. By default, of all the user docs."""
    paths = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    paths = [x for x in paths if (x.stem in pages if pages else x.stem not in _FOR_DEVELOPERS)]
    text = "\n".join(path.read_text(encoding="utf-8") for path in paths)
    return " ".join(re.findall(r"^```.*?^```|`[^`\n]+`", text, re.DOTALL | re.MULTILINE))


@cache
def _shown_in(*pages):
    """The names in that code. A flag counts as its option."""
    code = _code_in(*pages)
    flags = re.findall(r"--(?:no-)?([\w-]+)", code)
    return {*re.findall(r"\w+", code), *(flag.replace("-", "_") for flag in flags)}


def is_documented(line):
    """Whether the docs show each name in a line of the list."""
    if line.partition("(")[0] in _HOMONYMS:
        return False
    kind, _, rest = line.partition(" ")
    if kind == "keras-seq":  # a flag is an option with dashes
        flag = re.sub(r"^--(no-)?", "", rest.rpartition(" ")[2]).replace("-", "_")
        return "--" not in rest or flag in _shown_in()
    if kind in ("HTTP", "SavedModel"):
        words = re.findall(r"\w+", re.sub(r"\b(GET|POST|takes|gives)\b|: \w+$", "", rest))
        return set(words[1:]) <= _shown_in(*_PAGES.get(words[0], [words[0]]), "serving", "export")
    shown = _shown_in()
    if kind == "predictor":
        task, _, line = rest.partition(".")
        pages = *_PAGES.get(task, [task]), "runs"
        member = re.match(r"\w+", line)[0]
        if member not in _SPECIAL and not re.search(rf"[.`]{member}\b(?![=/])", _code_in(*pages)):
            return False
        shown = _shown_in(*pages)
    # An argument that is given by its place needs no name.
    names = re.findall(r"[A-Za-z_]\w*", re.sub(r"\(\d+: \w+\)", "", line))
    return set(names) - {"Options", *_SPECIAL} <= shown


def check(found, prefix):
    """The listed lines that start with `prefix` must be those of `found` that the docs show."""
    found, wanted = set(found), {line for line in listed() if line.startswith(prefix)}
    documented = set(filter(is_documented, found))
    gone, new, hidden = (
        "\n".join(sorted(lines))
        for lines in (wanted - found, documented - wanted, wanted - documented)
    )
    assert not gone, f"Users rely on these, which {LIST.name} lists. Bring them back:\n{gone}"
    assert not hidden, f"The docs no longer show these, though {LIST.name} lists them:\n{hidden}"
    assert not new, f"The docs show these, so pin them with `python -m {__name__}`:\n{new}"


def _arguments(name, function, bound):
    """A number is the argument's place, where it can be given without its name."""
    parameters = list(inspect.signature(function).parameters.values())[bound:]
    for place, parameter in enumerate(parameters, 1):
        stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind)
        shown = stars or parameter.name + "=" * (parameter.default is not parameter.empty)
        placed = not stars and parameter.kind != parameter.KEYWORD_ONLY
        yield f"{name}({f'{place}: ' * placed}{shown})"


def _of_class(name, kind, made_by_users=True):
    """Without what Keras calls on every layer, apart from `call` and `fit`."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("keras_seq")]
    theirs = {member for base in kind.__mro__ if base not in ours for member in vars(base)}
    members = {member for base in ours for member in vars(base)} - (theirs - {"call", "fit"})
    members |= (
        {x.name for x in dataclasses.fields(kind)} if dataclasses.is_dataclass(kind) else set()
    )
    if made_by_users and any("__init__" in vars(base) for base in ours):
        yield from _arguments(name, kind.__init__, bound=1)
    for member in members:
        if not member.startswith("_") or member in _SPECIAL:
            yield f"{name}.{member}"
            if callable(method := getattr(kind, member, None)):
                static = isinstance(inspect.getattr_static(kind, member), staticmethod)
                bound = inspect.isfunction(method) and not static
                yield from _arguments(f"{name}.{member}", method, bound)


def of_package(name="keras_seq", thing=keras_seq):
    yield name
    if inspect.ismodule(thing):
        for member in {*thing.__all__, *_NOT_IN_ALL.get(name, ())}:
            yield from of_package(f"{name}.{member}", getattr(thing, member))
    elif name.endswith(".Options"):
        yield from (f"{name}({field.name}=)" for field in dataclasses.fields(thing))
    elif inspect.isclass(thing):
        yield from _of_class(name, thing)
    elif callable(thing):
        arguments = list(_arguments(name, thing, bound=0))
        if hasattr(thing, "__signature__"):  # it has its options in the place of **
            yield f"{name}(**)"
        yield from arguments[:1] if name.endswith(".run") else arguments  # `Options` lists the rest


def of_predictor(task):
    model, name = stored.opened(task), f"predictor {task}"
    yield from _of_class(name, type(model), made_by_users=False)
    yield from (f"{name}.{member}" for member in vars(model) if not member.startswith("_"))


def of_commands(*words):
    """From the help, where each entry opens a line and its description is further in."""
    shown = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)  # or it has no frames
    with redirect_stdout(shown), suppress(SystemExit):
        main([*words, "--help"])
    text = re.sub(r"\x1b\[[\d;]*m", "", shown.buffer.getvalue().decode())
    assert "│ -h, --help" in text
    yield (name := " ".join(["keras-seq", *words]))
    for place, _ in enumerate(re.findall(r"^│ [^-( ]", text, re.MULTILINE), 1):
        yield f"{name} argument {place}"
    for flags in re.findall(r"^│ (--[\w-]+(?:, --[\w-]+)*)", text, re.MULTILINE):
        yield from (f"{name} {flag}" for flag in flags.split(", "))
    for command in re.findall(r"^│ +• (\S+)", text, re.MULTILINE):
        if command != "text_score":  # the tests register the docs' example
            yield from of_commands(*words, command)


def _fields(schema, schemas):
    """The path of each field, such as readings.text."""
    if "$ref" in schema:
        schema = schemas[schema["$ref"].rpartition("/")[2]]
    for inner in [*schema.get("anyOf", []), *filter(None, [schema.get("items")])]:
        yield from _fields(inner, schemas)
    for name, inner in schema.get("properties", {}).items():
        yield name
        yield from (f"{name}.{deeper}" for deeper in _fields(inner, schemas))


def of_server(task):
    from tests.serving.support import serving

    with serving(task, stored.opened(task)) as client:
        api, facts = client.get("/openapi.json").json(), client.get("/api/run").json()["facts"]
        pages = [x for x in ("/", "/docs", "/openapi.json") if client.get(x).status == 200]
    yield from (f"HTTP {task} GET {page}" for page in pages)
    yield from (f"HTTP {task} GET /api/run gives facts.{fact}" for fact in facts)
    for path, methods in api["paths"].items():
        for method, route in methods.items():
            yield (name := f"HTTP {task} {method.upper()} {path}")
            bodies = {"takes": route.get("requestBody", {}), "gives": route["responses"]["200"]}
            for verb, body in bodies.items():
                for content in body.get("content", {}).values():
                    fields = _fields(content["schema"], api["components"]["schemas"])
                    yield from (f"{name} {verb} {field}" for field in fields)


def of_export(task, export):
    """Read from the file, as TensorFlow Serving does, which is quicker than loading it."""
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    (graph,) = SavedModel.FromString(Path(export, "saved_model.pb").read_bytes()).meta_graphs
    for name, signature in graph.signature_def.items():
        for verb, tensors in ("takes", signature.inputs), ("gives", signature.outputs):
            for key, tensor in tensors.items():
                if not name.startswith("__"):
                    yield f"SavedModel {task} {name} {verb} {key}: {tf.as_dtype(tensor.dtype).name}"


def everything():
    yield from (*of_package(), *of_commands())
    for task in keras_seq.tasks.BUILT_IN:
        yield from of_predictor(task)
        with TemporaryDirectory() as scratch, chdir(scratch):
            if task == "custom":
                stored.run(task, steps=1)
            else:
                yield from of_server(task)
                with warnings.catch_warnings(action="ignore"):  # that the run kept no examples
                    keras_seq.export(stored.FOLDER / task / "run", out="run/export/1")
            yield from of_export(task, "run/export/1")


if __name__ == "__main__":
    before, found = listed(), set(everything())
    documented = set(filter(is_documented, found))
    kept = documented | (before - found)
    LIST.write_text("".join(f"{line}\n" for line in sorted(kept)), encoding="utf-8")
    changes = {"new": documented - before, "not in the docs": before - kept, "GONE": before - found}
    print(*(f"{name}: {x}" for name, lines in changes.items() for x in sorted(lines)), sep="\n")
    sys.exit(bool(before - found))
