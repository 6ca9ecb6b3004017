import json
import shutil

import numpy as np
import pytest
import scipy.special

from keras_seq import InputError
from keras_seq.tasks.charlm import scoring
from tests import zoo
from tests.bare import without_us
from tests.support import prose


def plain_score(model, text):
    """The LSTM and its readout again, in NumPy, one character at a time."""
    table, *recurrent, kernel, bias = model.keras_model.get_weights()
    tokens = [model.characters.find(character) + 1 for character in "\n" + text]
    states, total = [np.zeros((1, len(kernel)))] * 2, 0.0
    for token, following in zip(tokens, tokens[1:], strict=False):  # noqa: RUF007
        output, states = zoo.lstm(recurrent, table[token][None], *states)
        total += scipy.special.log_softmax(output[0] @ kernel + bias)[following]
    return total


def test_scores_match_numpy_at_any_length_and_in_any_company(trained):
    texts = [prose(30, seed=1), "", "猫", "unseen: ß\U0010ffff", prose(2), "A dog", "Ёжик sees"]
    expected = [plain_score(trained.model, text) for text in texts]
    np.testing.assert_allclose(trained.model.score(texts), expected, rtol=1e-4)
    assert trained.model.score(texts[0].replace("\n", "\r\n")) == pytest.approx(expected[0], 1e-4)
    assert trained.model.score([]).shape == (0,)


def test_evaluate_carries_the_state_through_a_long_text(trained):
    text = prose(1600, seed=2)
    assert len(text) > scoring.STREAMS * scoring.MIN_STREAM_LENGTH
    expected = -plain_score(trained.model, text) / len(text)
    assert trained.model.evaluate([text])["loss"] == pytest.approx(expected, rel=1e-5)


def test_dynamic_evaluation_gains_on_a_new_kind_of_text_and_leaves_the_model_alone(trained):
    before = trained.model.keras_model.get_weights()
    text = "god A sees sees eht\n" * 200
    found = trained.model.evaluate([text], dynamic=True)
    assert found["loss"] == pytest.approx(-plain_score(trained.model, text) / len(text), rel=1e-5)
    assert found["dynamic_loss"] < 0.8 * found["loss"]
    assert found["dynamic_bpc"] == pytest.approx(found["dynamic_loss"] / np.log(2))
    np.testing.assert_equal(trained.model.keras_model.get_weights(), before)


@pytest.mark.parametrize(
    ("length", "rate"), [(scoring.SEGMENT, 1.0), (3 * scoring.SEGMENT + 5, 0.0)]
)
def test_dynamic_evaluation_scores_before_it_learns_and_carries_the_state(
    trained, monkeypatch, length, rate
):
    monkeypatch.setattr(scoring, "RATE", rate)
    text = prose(20, seed=3)[: length - 1] + "\n"
    found = trained.model.evaluate([text], dynamic=True)["dynamic_loss"]
    assert found == pytest.approx(-plain_score(trained.model, text) / length, rel=1e-5)


def test_the_report_is_a_table_of_the_metrics(trained):
    rows = map(str.split, trained.model.report([prose(9)], strip_lines=True).splitlines())
    expected = trained.model.evaluate([prose(9)], strip_lines=True)
    assert {name: float(value) for name, value in rows} == pytest.approx(expected, rel=1e-3)


def test_streams_are_exact_even_for_a_model_that_never_forgets():
    text = np.random.default_rng(0).integers(5, size=40_001)

    def read(tokens, lengths, state):  # the state is a running sum, and so is each token's score
        sums = state[0] + np.cumsum(tokens, axis=1)
        scored = sums * (np.arange(tokens.shape[1]) < lengths[:, None])
        return scored.sum(axis=1), [sums[:, -1:]]

    found = scoring.score_long_text(
        len(text), lambda at, n: text[at : at + n], read, lambda rows: [np.zeros((rows, 1))]
    )
    assert found == np.cumsum(text).sum()


def test_generation_follows_the_prime_the_seed_and_the_limits(trained):
    generate = trained.model.generate
    assert generate("Ёжик for", 5, temperature=0) == "gets "
    text = generate("The", 600, temperature=1.5, seed=1)
    assert len(text) == 600 and set(text) <= set(trained.model.characters)
    assert generate("The", 300, temperature=1.5, seed=1) == text[:300]
    assert generate("The", 600, temperature=1.5, seed=2) != text
    assert generate(length=300, temperature=2) != generate(length=300, temperature=2)
    greedy = generate("A", 50, temperature=0)
    assert generate("A", 50, temperature=9, top_k=1) == greedy
    assert generate("A", 50, temperature=9, top_p=1e-300) == greedy
    assert len(set(generate(length=200, temperature=1.5, seed=0, samples=3))) == 3
    assert trained.model._generate.experimental_get_tracing_count() == 1


@pytest.mark.parametrize("prime", ["", "ßø\0", "\ud800", "\r\n", prose(40)], ids=range(5))
def test_any_prime_works(trained, prime):
    assert len(trained.model.generate(prime, 7, temperature=50).encode().decode()) == 7
    assert trained.model.generate(prime, 0) == ""


@pytest.mark.parametrize(
    "options",
    [
        {"prime": b"bytes"},
        {"length": -1},
        {"length": 2.5},
        {"temperature": float("nan")},
        {"top_k": -1},
        {"top_p": 0},
        {"seed": -1},
        {"samples": 0},
    ],
    ids=str,
)
def test_a_bad_argument_is_named(trained, options):
    with pytest.raises(InputError, match=next(iter(options))):
        trained.model.generate(**options)


def test_the_moved_saved_model_agrees_in_a_process_without_keras_seq(trained):
    shutil.copytree(trained.path / "export/1", "moved")
    texts = ["", "The 🦊 sees ß", prose(30)]
    found = without_us(
        """
        import json, sys
        import numpy as np, tensorflow as tf

        model, texts = tf.saved_model.load("moved"), json.loads(sys.argv[1])
        characters = [x.decode() for x in model.characters()["characters"].numpy()]
        streamed, now = 0.0, model.initial_state(2)
        for character in texts[1]:
            column = characters.index(character) if character in characters else 0
            streamed += float(now["log_probabilities"][0, column])
            now = model.signatures["step"](texts=[character, ""], state=now["state"])
        at_once = model.step([texts[1], ""], model.initial_state(2)["state"])
        np.testing.assert_allclose(now["state"], at_once["state"], atol=1e-4)

        served = model.signatures["serving_default"](
            prime="猫", length=300, temperature=0.8, top_k=0, top_p=1.0, seed=4, samples=1
        )
        several = model.generate("A", length=40, top_k=3, top_p=0.9, seed=5, samples=2)
        again = tf.saved_model.load("moved")
        assert len({x.generate()["text"].numpy()[0] for x in (model, again, model, again)}) == 4
        try:
            model.generate(length=-1)
            raise SystemExit("a negative length was accepted")
        except tf.errors.InvalidArgumentError as error:
            assert "length from 0" in error.message
        print(json.dumps({
            "scores": model.score(texts)["log_probability"].numpy().tolist(),
            "streamed": streamed,
            "texts": [x.decode() for out in (served, several) for x in out["text"].numpy()],
        }))
        """,
        json.dumps(texts),
    )
    found, model = json.loads(found), trained.model
    np.testing.assert_allclose(found["scores"], model.score(texts), rtol=1e-4)
    assert found["streamed"] == pytest.approx(model.score(texts[1]), rel=1e-4)
    several = model.generate("A", 40, top_k=3, top_p=0.9, seed=5, samples=2)
    assert found["texts"] == [model.generate("猫", 300, seed=4), *several]
