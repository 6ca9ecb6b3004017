"""The command that runs a recipe, and compares its variants."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from keras_seq.cli.typed_flags import typed_fields
from keras_seq.tasks.choosing.tables import markdown


@dataclass
class _Overrides:
    out: str | None = None
    """The run folder, in place of the recipe's. Each variant gets a folder inside it."""
    resume: bool = False
    """Go on with the run in out."""
    overwrite: bool = False
    """Replace the run in out."""


def recipe(
    path: Path,
    /,
    *,
    given: Annotated[dict[str, Any], typed_fields(_Overrides)],
    variants: list[str] | None = None,
) -> None:
    """Run a recipe, a TOML file with a task, its data and its options. A flag overrides it.

    Args:
        path: The recipe.
        variants: Run only these of the recipe's [variants.NAME] tables.
    """
    from keras_seq.tasks.recipes import run_recipe, run_variants, variants_of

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
