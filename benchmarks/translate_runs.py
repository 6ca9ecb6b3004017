"""Runs the `translate` recipes, or those named, with each of their variants."""

import argparse
import json
import tempfile
import time
from pathlib import Path

from runs import RECIPES
from timing import machine, print_table

from keras_seq.tasks.base.recipes import list_variants, run_recipe

SCORES = "bleu_lowercase", "bleu", "chrf", "teacher_forced_loss", "free_running_loss"


def row(recipe: Path, variant: str | None) -> list[str]:
    with tempfile.TemporaryDirectory() as out:
        began = time.perf_counter()
        found = run_recipe(recipe, variant, out=out).metrics
        minutes = (time.perf_counter() - began) / 60
        steps = json.loads(Path(out, "run.json").read_text())["training"]["steps"]
    part = "test" if "test_bleu" in found else "val"
    scores = [f"{found[f'{part}_{name}']:.2f}" for name in SCORES]
    return [variant or recipe.stem, part, f"{steps:,}", f"{minutes:.1f}", *scores]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    every = sorted(RECIPES.glob("translate_*.toml"))
    parser.add_argument("recipes", nargs="*", type=Path, default=every)
    rows = [row(x, y) for x in parser.parse_args().recipes for y in list_variants(x) or [None]]
    print(machine())
    print_table(["Run", "Scored on", "Steps", "Minutes", *SCORES], rows)
