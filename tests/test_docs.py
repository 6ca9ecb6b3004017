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
    journeys,
    no_previews,
    prose,
    scribbles,
    topics,
    train_only,
    usually,
)

SMALL = {"units": 8, "steps": 3}
ELMAN = SMALL | {"cell": "elman", "layers": 1}  # the quickest cell to compile
SMALL_RUNS = {
    "charlm": TINY,
    "glove": {"epochs": 2},
    "classify": ELMAN | {"bidirectional": False},
    "handwriting": ELMAN | {"bidirectional": False},
    "speech": ELMAN,
    "forecast": ELMAN,
    "irregular": SMALL,
    "tag": ELMAN,
    "signals": ELMAN,
    "translate": ELMAN,
}


def examples(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_page(name):
    keras.utils.set_random_seed(0)
    blocks = examples(name)
    assert blocks
    names = {"__name__": "page"}
    with pytest.MonkeyPatch.context() as patch:  # no page reads its logs, and some read no export
        (no_previews if "saved_model.load" in "".join(blocks) else train_only)(patch)
        exec("\n".join(blocks), names)
    return names


def shown_outputs(name):
    """Each Python block of a page, with the output that follows it, or an empty string."""
    text = (ROOT / name).read_text(encoding="utf-8")
    return re.findall(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", text, re.S | re.M)


@pytest.mark.parametrize("page", [*SMALL_RUNS, "ink", "audio", "series", "sklearn"])
def test_a_page_opens_with_an_example_and_shows_what_its_examples_print(page):
    blocks = shown_outputs(f"docs/{page}.md")
    opening = (ROOT / f"docs/{page}.md").read_text(encoding="utf-8").partition("\n## ")[0]
    assert blocks[0][0] in opening and blocks[0][1]
    assert [code for code, output in blocks if ("print(" in code) != bool(output)] == []


QUICK_PAGES = ["docs/layers.md", "docs/reservoirs.md"]


@pytest.mark.parametrize("name", usually(QUICK_PAGES, [*QUICK_PAGES, "docs/train.md"]))
def test_pages_that_check_their_own_results(name):
    assert re.search(r"^assert ", "".join(examples(name)), re.M)
    run_page(name)


@pytest.mark.parametrize("name", ["docs/ink.md", "docs/signal-files.md", "docs/series.md"])
def test_pages_that_bring_their_own_data_print_what_they_show(name, capsys, monkeypatch):
    shrink(monkeypatch, "forecast")
    run_page(name)
    assert capsys.readouterr().out == "".join(output for _, output in shown_outputs(name))


def shrink(monkeypatch, *names):
    """Make these tasks finish at once, whatever options a page gives them."""

    def small(run, overrides):
        return lambda data, **options: run(data, **options | overrides | {"verbose": False})

    for name in names:
        task = getattr(keras_seq.tasks, name)
        monkeypatch.setattr(task, "run", small(task.run, SMALL_RUNS[name]))


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_texts():
    for name in ("book.txt", "other.txt"):
        write(name, prose(50).splitlines())
    write("corpus.txt", [*clustered(), "he his she her", "she her he his"])
    for name in ("tickets.csv", "questions.csv", "more.csv"):
        write(name, (f"{text},{label}" for text, label in topics(200)))


@pytest.mark.parametrize("name", ["README.md", "docs/runs.md"])
def test_pages_that_train_on_a_book(name, monkeypatch):
    write_texts()
    shrink(monkeypatch, "charlm", "glove", "classify")
    metrics = run_page(name)["result"].metrics
    assert set(metrics) == {"val_loss", "val_bpc"}
    assert metrics["val_bpc"] == pytest.approx(metrics["val_loss"] / np.log(2))


def test_the_page_on_memory():
    assert run_page("docs/memory.md")["layer"].cell.forget_bias == 3


@pytest.mark.slow
def test_the_page_on_character_models(monkeypatch):
    write_texts()
    shrink(monkeypatch, "charlm")
    names = run_page("docs/charlm.md")
    assert set(names["result"].metrics) == {"val_loss", "val_bpc"}
    assert names["scores"]["dynamic_bpc"] < names["scores"]["bpc"]
    # The pieces that `step` was fed make one text, and it predicts what `score` does after it.
    column = names["characters"].numpy().tolist().index(b"d")
    before, after = names["model"].score(["Good my lor", "Good my lord"])
    log_probability = names["output"]["log_probabilities"].numpy()[0, column]
    assert log_probability == pytest.approx(after - before, abs=1e-3)


def test_the_page_on_word_vectors(monkeypatch):
    write_texts()
    write("questions-words.txt", [": colours", "cat dog red blue", "cat dog red purple"])
    write("wordsim353.tsv", ["cat\tdog\t9", "cat\tred\t2", "one\ttwo\t8"])
    shrink(monkeypatch, "glove")
    names = run_page("docs/glove.md")
    assert names["output"]["known"].numpy().tolist() == [True, False]
    assert names["scores"]["analogy_coverage"] == 0.5
    assert names["loaded"].words == names["vectors"].words


@pytest.mark.slow
def test_the_page_on_classifying(monkeypatch):
    write_texts()
    shrink(monkeypatch, "classify")
    names = run_page("docs/classify.md")
    assert names["result"].metrics["test_accuracy"] > 0.9  # from the n-grams
    expected = names["model"].predict_proba(["Who wrote Hamlet?"])
    assert expected.shape == (1, 3)
    np.testing.assert_allclose(names["output"]["probabilities"], expected, atol=1e-4)


@pytest.mark.slow
def test_the_page_on_scikit_learn(monkeypatch):
    from keras_seq.sklearn import TextClassifier

    write("questions.csv", ["text,label", *map(",".join, topics(200))])
    monkeypatch.setattr(TextClassifier, "_fixed_options", SMALL_RUNS["classify"])
    names = run_page("docs/sklearn.md")
    assert names["scores"].min() > 0.9 and names["search"].best_score_ > 0.9
    assert keras_seq.load("saved_models/waves").labels == ["fast", "slow"]


def probabilities_by_label(output):
    """Of the first row that a recogniser's SavedModel returned."""
    labels = [label.decode() for label in output["classes"][0].numpy()]
    return dict(zip(labels, output["probabilities"][0].numpy(), strict=True))


@pytest.mark.slow
def test_the_page_on_handwriting(monkeypatch):
    inks = [{"strokes": [x.tolist() for x in y], "label": z} for y, z, _ in scribbles(60)]
    for name in ("ink.jsonl", "more.jsonl"):
        write(name, map(json.dumps, inks))
    shrink(monkeypatch, "handwriting")
    names = run_page("docs/handwriting.md")
    model, output, seven = names["model"], names["output"], names["seven"]
    assert [output["text"][0].numpy().decode()] == model.predict([seven])
    expected = dict(model.readings([seven], n=3)[0])
    assert probabilities_by_label(output) == pytest.approx(expected, abs=1e-4)


def write_sounds():
    for number in range(24):
        label, pitch = [("yes", 0.1), ("no", 0.4)][number % 2]
        (path := Path(f"clips/{label}/{number}.wav")).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, 0.3 * np.sin((pitch + number / 1000) * np.arange(4000)), 16_000)
    Path("clip.wav").write_bytes(path.read_bytes())


def test_the_page_on_reading_audio(capsys):
    write_sounds()
    clips = run_page("docs/audio.md")["clips"]
    assert sorted(clip.label for clip in clips) == ["no"] * 12 + ["yes"] * 12
    assert capsys.readouterr().out.endswith(shown_outputs("docs/audio.md")[-1][1])


@pytest.mark.slow
def test_the_page_on_speech(monkeypatch):
    write_sounds()
    shrink(monkeypatch, "speech")
    names = run_page("docs/speech.md")
    for model, output in (names["model"], names["output"]), (names["live"].model, names["latest"]):
        expected = dict(model.readings(["clip.wav"], n=2)[0])
        assert set(expected) == {"yes", "no"}
        assert probabilities_by_label(output) == pytest.approx(expected, abs=1e-4)


@pytest.mark.slow
def test_the_page_on_tagging(monkeypatch):
    rows = [json.dumps({"tokens": x, "tags": y}) for x, y in journeys(40)]
    for name in ("flights.conll", "more.conll"):
        write(name, rows)
    shrink(monkeypatch, "tag")
    names = run_page("docs/tag.md")
    tokens = [x.decode() for x in names["output"]["tokens"][0].numpy()]
    exported = [x.decode() for x in names["output"]["tags"][0].numpy()]
    assert tokens[-2:] == ["Denver", "."] and [exported] == names["model"].predict([tokens])


def write_sentences():
    german, english = ["Ein Hund", "Ein Mann", "Eine Frau"], ["A dog", "A man", "A woman"]
    verbs = {"läuft": "runs", "schläft": "sleeps", "isst": "eats", "wartet": "waits"}
    subjects = zip(german, english, strict=True)
    pairs = [(f"{x} {u}.", f"{y} {v}.") for x, y in subjects for u, v in verbs.items()]
    for name, some in {"train": pairs * 5, "val": pairs[:4], "test": pairs[4:8]}.items():
        for language, lines in zip(("de", "en"), zip(*some, strict=True), strict=True):
            write(f"{name}.{language}", lines)
    write("pairs.tsv", map("\t".join, [("de", "en"), *pairs]))


@pytest.mark.slow
def test_the_page_on_translation(monkeypatch):
    write_sentences()
    shrink(monkeypatch, "translate")
    names = run_page("docs/translate.md")
    model, attention = names["model"], names["attention"]
    exported = names["output"]["translation"][0].numpy().decode()
    assert [exported] == [attention.translation] == model.predict(["Ein Hund läuft."])
    assert attention.weights.shape == (len(attention.target), len(attention.source))
    loss = model.evaluate(("val.de", "val.en"))["teacher_forced_loss"]
    assert loss == pytest.approx(names["result"].metrics["val_teacher_forced_loss"], rel=1e-4)


@pytest.mark.slow
def test_the_page_on_forecasting(monkeypatch):
    days = np.datetime64("2024-01-01") + np.arange(120)
    rows = (f"{day},{['clear', 'rain'][i % 3 > 1]},{30 + i % 7}" for i, day in enumerate(days))
    write("bikes.csv", ["date,weather,rentals", *rows])
    shrink(monkeypatch, "forecast")
    names = run_page("docs/forecast.md")
    np.testing.assert_allclose(names["values"][:, 0], 30 + np.arange(120, 123) % 7, atol=0.01)
    whole, latest = names["whole"]["forecast"], names["latest"]["forecast"]
    np.testing.assert_allclose(latest, whole, rtol=1e-5, equal_nan=False)


@pytest.mark.slow
def test_the_page_on_irregular_series(monkeypatch):
    rows = (f"{x // 5},{90 * (x % 5) + x % 2},{3 + x % 4 / 3},{290 + x % 9}" for x in range(100))
    write("visits.csv", ["id,day,albumin,cholesterol", *rows])
    shrink(monkeypatch, "irregular")
    names = run_page("docs/irregular.md")
    expected = names["model"].predict({"day": [0], "albumin": [3.9], "cholesterol": [300]}, [180])
    np.testing.assert_allclose(names["output"]["mean"], expected.mean, rtol=1e-4, equal_nan=False)


@pytest.mark.slow
def test_the_page_on_signals(monkeypatch):
    rows = (":".join([f"{x},{x % 2},0,1"] * 6 + ["ab"[x % 2]]) for x in range(20))
    write("BasicMotions_TRAIN.ts", ["@classLabel true a b", "@data", *rows])
    rows = (f"{x // 30},{x % 30},{x % 30 + x % 7 / 9},{29 - x % 30}" for x in range(180))
    write("engines.csv", ["unit,cycle,heat,rul", *rows])
    shrink(monkeypatch, "signals")
    names = run_page("docs/signals.md")
    expected = names["model"].predict_proba([names["still"]])
    np.testing.assert_allclose(names["output"]["probabilities"], expected, atol=1e-4)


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
