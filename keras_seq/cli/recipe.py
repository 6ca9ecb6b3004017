"""The command that runs a recipe, and compares its variants."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from keras_seq.tasks.choosing.tables import markdown


def recipe(
    path: Path,
    /,
    out: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    variants: list[str] | None = None,
) -> None:
    """Run a recipe, a TOML file with a task, its data and its options.

    Args:
        path: The recipe.
        out: The run folder, in place of the recipe's. Each variant gets a folder inside it.
        resume: Go on with the run in out.
        overwrite: Replace the run in out.
        variants: Run only these of the recipe's [variants.NAME] tables.
    """
    from keras_seq.tasks.recipes import run_recipe, run_variants, variants_of

    flags = {"out": out, "resume": resume, "overwrite": overwrite}
    given: dict[str, Any] = {name: value for name, value in flags.items() if value}
    if variants or variants_of(path):
        runs = run_variants(path, variants, **given)
        print(compared({name: result.metrics for name, result in runs}))
    else:
        run_recipe(path, **given)


def compared(runs: Mapping[str, Mapping[str, float]]) -> str:
    """A Markdown table, with a row for each metric and a column for each run."""
    names = dict.fromkeys(name for metrics in runs.values() for name in metrics)
    rows = [["metric", *runs]]
    rows += [
        [name, *(f"{x[name]:.4g}" if name in x else "" for x in runs.values())] for name in names
    ]
    return markdown(rows)
