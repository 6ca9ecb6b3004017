"""Runs the Python examples in the docs."""

import json
import re
import runpy
from pathlib import Path

import keras
import numpy as np
import pytest
import soundfile

import keras_seq
from tests import zoo
from tests.backends import results_and_gradients
from tests.layers.test_conformance import unrolled
from tests.support import (
    ROOT,
    TINY,
    clustered,
    no_closer_looks,
    prose,
    scribbles,
    topics,
    train_only,
    usually,
)


def examples(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_page(name):
    keras.utils.set_random_seed(0)
    blocks = examples(name)
    assert blocks
    names = {"__name__": "page"}
    with pytest.MonkeyPatch.context() as patch:  # no page reads its logs, and some read no export
        (no_closer_looks if "saved_model.load" in "".join(blocks) else train_only)(patch)
        exec("\n".join(blocks), names)
    return names


QUICK_PAGES = ["docs/layers.md", "docs/ink.md", "docs/reservoirs.md"]


@pytest.mark.parametrize("name", usually(QUICK_PAGES, [*QUICK_PAGES, "docs/train.md"]))
def test_pages_that_check_their_own_results(name):
    run_page(name)


def shrink(monkeypatch, task, options):
    monkeypatch.setattr(task, "run", lambda x, run=task.run, **own: run(x, **own | options))


@pytest.fixture
def small_runs(monkeypatch):
    """The files that the pages name, and tasks that finish at once."""
    tickets = "".join(f"{text},{label}\n" for text, label in topics(200))
    files = {"book.txt": prose(50), "other.txt": prose(50), "corpus.txt": "\n".join(clustered())}
    inks = ({"strokes": [x.tolist() for x in y], "label": z} for y, z, _ in scribbles(60))
    files["ink.jsonl"] = "\n".join(map(json.dumps, inks))
    days = np.datetime64("2024-01-01") + np.arange(120)
    sales = (f"{x},{['sun', 'rain'][i % 3 > 1]},{30 + i % 7}\n" for i, x in enumerate(days))
    files["sales.csv"] = "date,sky,sales\n" + "".join(sales)
    visits = (f"{x // 5},{x % 5 + x % 2 / 3},{70 + x % 9},{5 + x % 4}\n" for x in range(100))
    files["visits.csv"] = "id,day,pulse,glucose\n" + "".join(visits)
    for name, text in (files | {"tickets.csv": tickets, "more.csv": tickets}).items():
        Path(name).write_text(text, encoding="utf-8")
    for task, options in (
        (keras_seq.tasks.charlm, TINY),
        (keras_seq.tasks.forecast, {"units": 8, "steps": 3}),
        (keras_seq.tasks.irregular, {"units": 8, "steps": 3}),
        (keras_seq.tasks.glove, {"epochs": 2}),
        (keras_seq.tasks.classify, {"units": 8, "steps": 3, "bidirectional": False}),
        (
            keras_seq.tasks.handwriting,
            {"units": 8, "layers": 1, "steps": 3, "bidirectional": False},
        ),
    ):
        shrink(monkeypatch, task, options)


@pytest.mark.parametrize("name", usually(["README.md"], ["README.md", "docs/charlm.md"]))
def test_pages_that_train_on_a_book(name, small_runs):
    assert set(run_page(name)["result"].metrics) == {"val_loss", "val_bpc"}


def test_the_page_on_word_vectors(small_runs):
    assert run_page("docs/glove.md")["found"]["known"].numpy().tolist() == [True, False]


@pytest.mark.slow
def test_the_page_on_classifying(small_runs):
    names = run_page("docs/classify.md")
    assert names["result"].metrics["test_accuracy"] > 0.9  # from the n-grams
    assert names["found"]["probabilities"].shape == (1, 3)


@pytest.mark.slow
def test_the_page_on_handwriting(small_runs):
    names = run_page("docs/handwriting.md")
    assert [names["found"]["text"][0].numpy().decode()] == names["model"].predict([names["cross"]])


def sentence_files():
    german, english = ["Ein Hund", "Ein Mann", "Eine Frau"], ["A dog", "A man", "A woman"]
    verbs = {"läuft": "runs", "schläft": "sleeps", "isst": "eats", "wartet": "waits"}
    subjects = zip(german, english, strict=True)
    pairs = [(f"{x} {u}.", f"{y} {v}.") for x, y in subjects for u, v in verbs.items()]
    for name, some in {"train": pairs * 5, "val": pairs[:4], "test": pairs[4:8]}.items():
        for language, lines in zip(("de", "en"), zip(*some, strict=True), strict=True):
            Path(f"{name}.{language}").write_text("\n".join(lines), encoding="utf-8")
    rows = [("de", "en"), *pairs * 5]
    Path("pairs.tsv").write_text("\n".join(map("\t".join, rows)), encoding="utf-8")


def sound_files():
    rows = ["path,text,speaker"]
    for number in range(24):
        label, pitch = [("yes", 0.1), ("no", 0.4)][number % 2]
        (path := Path(f"clips/{label}/{number}.wav")).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, 0.3 * np.sin((pitch + number / 1000) * np.arange(4000)), 16_000)
        rows.append(f"{path},{label},s{number % 3}")
    Path("clips.csv").write_text("\n".join(rows), encoding="utf-8")
    Path("clip.wav").write_bytes(path.read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "write", "score"),
    [("translate", sentence_files, "val_bleu"), ("speech", sound_files, "val_accuracy")],
    ids=["translate", "speech"],
)
def test_the_pages_on_translation_and_speech(task, write, score, monkeypatch):
    page = f"docs/{task}.md"
    write()
    tiny = {"cell": "elman", "units": 8, "layers": 1, "steps": 3, "verbose": False}
    shrink(monkeypatch, getattr(keras_seq.tasks, task), tiny)
    results = [x for x in run_page(page).values() if isinstance(x, keras_seq.Result)]
    assert all(np.isfinite(result.metrics[score]) for result in results)


@pytest.mark.slow
def test_the_page_on_forecasting(small_runs):
    names = run_page("docs/forecast.md")
    np.testing.assert_allclose(names["values"][:, 0], 30 + np.arange(120, 127) % 7, atol=0.01)
    np.testing.assert_allclose(names["now"]["forecast"], names["whole"]["forecast"], rtol=1e-5)


@pytest.mark.slow
def test_the_page_on_irregular_series(small_runs):
    names = run_page("docs/irregular.md")
    expected = names["model"].predict({"day": [0], "pulse": [71], "glucose": [5.1]}, [2]).mean
    np.testing.assert_allclose(names["found"]["mean"], expected, rtol=1e-4)


@pytest.mark.slow
def test_the_cell_of_the_docs_learns_and_has_the_right_gradients():
    names = run_page("docs/own-cell.md")
    assert names["result"].metrics["val_bpc"] < 4
    assert len(keras_seq.load(names["result"].path).generate(length=9)) == 9
    cell = names["PeepholeCell"](4)
    layer = zoo.built(keras_seq.layers.Recurrent(cell, return_sequences=True, return_state=True))
    x, states = zoo.inputs(), zoo.states_for(cell)
    zoo.assert_close(
        results_and_gradients(lambda x, states: layer(x, initial_state=states), layer, x, states),
        results_and_gradients(unrolled(layer, np.ones(x.shape[:2], bool)), layer, x, states),
    )


def test_the_page_of_options_is_up_to_date():
    page = runpy.run_path(str(ROOT / "docs/options.py"))["page"]()
    assert (ROOT / "docs/options.md").read_text(encoding="utf-8") == page


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings}


def test_every_link_between_pages_leads_somewhere():
    broken, links = [], 0
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
            links += 1
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert links > 100 and not broken
