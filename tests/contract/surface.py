"""All that is public, one fact a line, as `surface.txt` must list it.

    python -m tests.contract.surface

adds what is new to that file. It takes nothing out, since what is listed stays supported.
"""

import dataclasses
import inspect
import io
import re
import sys
import warnings
from contextlib import chdir, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import keras_seq
from keras_seq.cli import main
from tests.contract import stored

LIST = Path(__file__).with_name("surface.txt").resolve()
_SPECIAL = "__call__", "__contains__", "__getitem__", "__iter__", "__len__"


def listed():
    return set(LIST.read_text(encoding="utf-8").splitlines())


def check(found, prefix):
    """`found` must be exactly the listed lines that start with `prefix`."""
    found, wanted = set(found), {line for line in listed() if line.startswith(prefix)}
    gone, new = ("\n".join(sorted(lines)) for lines in (wanted - found, found - wanted))
    assert not gone, f"Users rely on these, which {LIST.name} lists. Bring them back:\n{gone}"
    assert not new, (
        "These are new, and would stay supported for ever. Make them private, or describe them in "
        f"the docs and run `python -m {__name__}`:\n{new}"
    )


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
        for member in {*thing.__all__, *["data"] * (thing is keras_seq)}:
            yield from of_package(f"{name}.{member}", getattr(thing, member))
    elif name.endswith(".Options"):
        yield from (f"{name}({field.name}=)" for field in dataclasses.fields(thing))
    elif inspect.isclass(thing):
        yield from _of_class(name, thing)
    elif callable(thing):
        yield from _arguments(name, thing, bound=0)
        if thing is keras_seq.train:
            options = dataclasses.fields(sys.modules[thing.__module__].Options)
            yield from (f"{name}({field.name}=)" for field in options)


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
    for task in (*keras_seq.tasks.__all__, "custom"):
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
    LIST.write_text("".join(f"{line}\n" for line in sorted(before | found)), encoding="utf-8")
    print(*(f"new: {line}" for line in sorted(found - before)), sep="\n")
    print(*(f"GONE: {line}" for line in sorted(before - found)), sep="\n")
    sys.exit(bool(before - found))
