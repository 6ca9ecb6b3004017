"""Adds TREC's class LOC to a classifier that has never seen it, from three kinds of new data."""

import random
import tempfile
from pathlib import Path
from typing import Any

from runs import DATA
from timing import print_table

from keras_seq.tasks import classify

NEW_CLASS = "LOC"

lines = (DATA / "classify/trec/train_5500.label").read_text(encoding="latin-1").splitlines()
pairs = [(line.partition(" ")[2], line.partition(":")[0]) for line in lines]
random.Random(0).shuffle(pairs)
held_out, earlier, later = pairs[:1400], pairs[1400:4200], pairs[4200:]


def select(among: list[tuple[str, str]], label: str, wanted: bool = True) -> list[tuple[str, str]]:
    return [pair for pair in among if (pair[1] == label) == wanted]


def score(data: list[tuple[str, str]], out: Path, **options: Any) -> list[str]:
    model = classify.run(data, out=out, overwrite=True, verbose=False, **options).model
    parts = (select(held_out, NEW_CLASS, is_new) for is_new in (False, True))
    return [f"{100 * model.evaluate(part)['accuracy']:.1f}" for part in parts]


new_data = {
    "300 questions of all classes": later[:300],
    "60 of the new class, 60 of one other": select(later, NEW_CLASS)[:60]
    + select(later, "HUM")[:60],
    "60 of the new class": select(later, NEW_CLASS)[:60],
}
with tempfile.TemporaryDirectory() as folder:
    first, second = Path(folder, "first"), Path(folder, "second")
    old = select(earlier, NEW_CLASS, wanted=False)
    rows = [["The earlier run", *score(old, first)]]
    rows += [[f"init, {name}", *score(x, second, init=first)] for name, x in new_data.items()]
    rows.append(["Anew, on the 300 alone", *score(later[:300], second)])
    rows.append(["Anew, on the old and the 300", *score(old + later[:300], second)])
print_table(["Training", "Old classes", "New class"], rows)
