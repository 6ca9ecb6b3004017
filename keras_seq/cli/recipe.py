"""The command that runs a recipe, and compares its variants."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from keras_seq._formatting import format_number, markdown_table
from keras_seq.cli.flags import annotation, option_flags, parse
from keras_seq.tasks.base.options import RunOptions
from keras_seq.tasks.base.recipes import list_variants, read_recipe, run_recipe, run_variants


def recipe_command(arguments: Sequence[str]) -> Callable[..., None]:
    """Its flags are those of the task that the recipe among `arguments` names."""
    named = _find_recipe(arguments)
    flags = option_flags(read_recipe(named)[0].options if named else RunOptions)

    def recipe(path: Path, /, *, typed: dict[str, Any], variants: list[str] | None = None) -> None:
        """Run a recipe, a TOML file with a task, its data and its options. A flag overrides it.

        Every flag of the recipe's task can be given: keras-seq recipe FILE --help lists them.

        Args:
            path: The recipe.
            variants: Run only these of the recipe's [variants.NAME] tables, each in a folder of
                its own inside --out.
        """
        overrides = parse(flags, typed)
        if variants or list_variants(path):
            runs = run_variants(path, variants, **overrides)
            print(_metrics_table({name: result.metrics for name, result in runs}))
        else:
            run_recipe(path, **overrides)

    recipe.__annotations__["typed"] = annotation(flags)
    return recipe


def _find_recipe(arguments: Sequence[str]) -> Path | None:
    """The first argument, or else the first TOML file, since flags may come before it."""
    if arguments and not arguments[0].startswith("-"):
        return Path(arguments[0])
    return next((Path(word) for word in arguments if word.lower().endswith(".toml")), None)


def _metrics_table(runs: Mapping[str, Mapping[str, float]]) -> str:
    """A row for each metric and a column for each run."""
    rows = [["metric", *runs]]
    for name in dict.fromkeys(name for metrics in runs.values() for name in metrics):
        rows.append([name, *(format_number(x[name]) if name in x else "" for x in runs.values())])
    return markdown_table(rows)
