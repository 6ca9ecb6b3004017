"""Writes options.md from the option classes: `python docs/options.py`."""

from dataclasses import fields
from pathlib import Path

from keras_seq import tasks
from keras_seq.tasks.base.cell_options import CellOptions
from keras_seq.tasks.base.option_help import option_help
from keras_seq.tasks.base.options import RunOptions
from keras_seq.tasks.base.training_options import TrainingOptions
from keras_seq.tasks.custom import Options as TrainOptions

INTRODUCTION = """# Options

A task takes the shared options in the first three tables, and its own. Where its table repeats a
shared option, that description holds.

On the command line, `batch_size` is `--batch-size`. Where the default is None, the task chooses a
value, and `run.json` records it. `python docs/options.py` writes this page from the code.
"""
SHARED = {
    "Every run": RunOptions,
    "Every run but `glove`": TrainingOptions,
    "Every task but `glove` and `irregular`": CellOptions,
}


def page() -> str:
    built_in = [name for name in tasks.names() if name in tasks.BUILT_IN]
    sections = SHARED | {f"`{name}`": tasks.get(name).options for name in built_in}
    lines = [INTRODUCTION]
    for title, options in (sections | {"`keras_seq.train`": TrainOptions}).items():
        base = next((x for x in options.__mro__[1:] if x in SHARED.values()), object)
        lines += [f"## {title}\n", "| Option | Default | Meaning |", "|---|---|---|"]
        helps, shared = option_help(options), option_help(base)
        for field in fields(options):
            if helps[field.name] != shared.get(field.name):
                lines.append(f"| `{field.name}` | `{field.default!r}` | {helps[field.name]} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
