"""Writes options.md from the option classes: `python docs/options.py`."""

from dataclasses import fields
from pathlib import Path

from keras_seq.tasks import (
    charlm,
    classify,
    custom,
    forecast,
    glove,
    handwriting,
    irregular,
    speech,
    translate,
)
from keras_seq.tasks.option_help import option_help
from keras_seq.tasks.options import RunOptions
from keras_seq.tasks.recurrent_options import RecurrentOptions
from keras_seq.tasks.training_options import TrainingOptions

INTRODUCTION = """# Options

`python docs/options.py` writes this page from the code. On the command line `batch_size` is
`--batch-size`. Where the default is None, the task chooses, and `run.json`
records what it chose.
"""


def page() -> str:
    sections = (  # each with the class that it adds to
        ("Every run", RunOptions, object),
        ("Every run but `glove`", TrainingOptions, RunOptions),
        ("Every task but `glove` and `irregular`", RecurrentOptions, TrainingOptions),
        ("`charlm`", charlm.Options, RecurrentOptions),
        ("`classify`", classify.Options, RecurrentOptions),
        ("`forecast`", forecast.Options, RecurrentOptions),
        ("`glove`", glove.Options, RunOptions),
        ("`handwriting`", handwriting.Options, RecurrentOptions),
        ("`irregular`", irregular.Options, TrainingOptions),
        ("`speech`", speech.Options, RecurrentOptions),
        ("`translate`", translate.Options, RecurrentOptions),
        ("`keras_seq.train`", custom.Options, TrainingOptions),
    )
    lines = [INTRODUCTION]
    for title, options, base in sections:
        lines += [f"## {title}\n", "| Option | Default | Meaning |", "|---|---|---|"]
        helps, shared = option_help(options), option_help(base)
        for field in fields(options):
            if helps[field.name] != shared.get(field.name):
                lines.append(f"| `{field.name}` | `{field.default!r}` | {helps[field.name]} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
