"""Runs the `tag` recipes, and ATIS with each cell. Gives the median test score over the seeds."""

import argparse
import statistics
import tempfile
import time

from runs import RECIPES
from timing import print_table

from keras_seq.tasks.base.recipes import run_recipe

RUNS = {
    "atis": ("atis", {}),
    **{x: ("atis", {"cell": x}) for x in ("lstm", "elman", "jordan", "reservoir")},
    "causal": ("atis", {"bidirectional": False}),
    "ewt": ("ewt", {}),
    "wnut": ("wnut", {}),
}


def figures(name: str, seeds: int) -> list[str]:
    (recipe, options), scores, times = RUNS[name], [], []
    metric = "accuracy" if recipe == "ewt" else "span_f1"
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as out:
            began = time.perf_counter()
            result = run_recipe(RECIPES / f"tag_{recipe}.toml", out=out, seed=seed, **options)
        times.append(time.perf_counter() - began)
        scores.append(100 * result.metrics[f"test_{metric}"])
    score, each = statistics.median(scores), ", ".join(f"{x:.2f}" for x in scores)
    baseline = 100 * result.metrics[f"test_baseline_{metric}"]
    return [
        name,
        metric,
        f"{score:.2f}",
        each,
        f"{baseline:.1f}",
        f"{statistics.median(times):.0f}",
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(RUNS), help=f"Some of {', '.join(RUNS)}.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    rows = [figures(name, arguments.seeds) for name in arguments.names]
    print_table(["Run", "Metric", "Score", "By seed", "Baseline", "Seconds"], rows)
