"""A language model that knows its lexicon by heart must not harm the words outside it."""

import json
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.special
import tensorflow as tf

from keras_seq.decoding.ctc import beam_search, greedy_decode
from keras_seq.decoding.language import CharacterScorer, Decoder, MixtureScorer
from keras_seq.decoding.new_words import make_new_word_rows
from keras_seq.runs.folder import RunFolder
from keras_seq.tasks.base.splits import Splits
from keras_seq.tasks.recognition import language
from keras_seq.tasks.recognition.evaluation import RecognitionEvaluator
from keras_seq.tasks.recognition.report import error_rate
from keras_seq.tasks.recognition.transcriber import Transcriber
from keras_seq.tasks.speech.predictor import SpeechRecogniser

LETTERS = "abcdef"


class Lexicon:
    """Stands for a `charlm` network. Its state is the number of the word's start so far."""

    characters = "\n " + LETTERS

    def __init__(self, words):
        starts = ["?", *sorted({word[:stop] for word in words for stop in range(len(word) + 1)})]
        counts = Counter((x[:i], (x + " ")[i]) for x in words for i in range(len(x) + 1))
        tokens = "?  " + LETTERS  # a line's end is as a space
        self.logits = np.log([[counts[x, y] + 1e-3 for y in tokens] for x in starts], dtype="f")
        numbers = {start: number for number, start in enumerate(starts)}
        self.after = [[numbers.get("" if y == " " else x + y, 0) for y in tokens] for x in starts]

    def initial_states(self, rows):
        return [np.zeros((rows, 1), np.int32)]

    def step(self, tokens, states):
        after = tf.gather_nd(self.after, tf.stack([states[0][:, 0], tokens], axis=1))
        return tf.gather(self.logits, after), [after[:, None]]

    def save(self, path):
        pass


class UndrawnEvaluator(RecognitionEvaluator):
    def draw(self, axes, record):
        pass


def frames_of(text, characters, random, noise=1.0):
    """Each character has one frame, with calibrated chances for a letter, and then a blank."""
    logits = np.full((2 * len(text), 1 + len(characters)), -20.0)
    logits[1::2, 0] = 0
    for row, character in zip(logits[::2], text, strict=True):
        if character != " ":
            row[-len(LETTERS) :] = 3 * noise * random.normal(size=len(LETTERS))
        row[1 + characters.index(character)] += 9 if character != " " else 20
    return scipy.special.log_softmax(logits, axis=1)


@pytest.mark.parametrize("length", [1, 3])
def test_unseen_words_are_read_no_worse_than_greedily(length, monkeypatch, tmp_path):
    """As usual, the validation data has no unseen word."""
    monkeypatch.setattr("keras_seq.decoding.language._BEAM_WIDTH", 4)  # for speed
    random = np.random.default_rng(0)
    words = list(dict.fromkeys("".join(x) for x in random.choice(list(LETTERS), (600, 4))))
    seen, unseen = words[:60], words[60:]
    characters = " " + LETTERS if length > 1 else LETTERS

    def written(words, count):
        texts = [" ".join(x) for x in random.choice(words, (count // length, length))]
        return [frames_of(text, characters, random) for text in texts], texts

    labels = [" ".join(seen[start : start + length]) for start in range(0, len(seen), length)]
    monkeypatch.setattr(language, "train_language_model", lambda *_: Lexicon(seen))
    options = SimpleNamespace(words=None, language_model="labels", seed=0)
    transcriber = Transcriber(characters, is_text=True)
    transcriber.decoder = language.make_decoder(options, characters, labels)
    network = SimpleNamespace(preprocess=list, predict=lambda clips: [x.frames for x in clips])
    recogniser = SimpleNamespace(
        reader=SpeechRecogniser.reader, network=network, transcriber=transcriber
    )
    clips = [
        SimpleNamespace(frames=frames, label=text, speaker=None)
        for frames, text in zip(*written(seen, 300), strict=True)
    ]
    data = Splits(parts={"val": clips}, fingerprints={})
    UndrawnEvaluator(recogniser, data, set(labels)).finish(RunFolder(tmp_path))

    def error_ratio(rows, truths):
        greedy_rate = error_rate(truths, transcriber.decode_greedily(rows))
        return error_rate(truths, transcriber.decode(rows)) / greedy_rate

    assert error_ratio(*written(unseen, 900)) < 1.03  # chance, since greedy makes some 200 errors
    assert error_ratio(*written(seen, 300)) < 0.95
    stored = (tmp_path / "beam_search/search.json").read_text()
    assert not json.loads(stored)["words"]


def test_each_word_scores_its_own_mixture():
    model, characters, frequencies = Lexicon(["ab", "b"]), " ab", [0.1, 0.2, 0.3, 0.4]
    scorer = MixtureScorer([CharacterScorer(model, characters)], characters, frequencies)

    def score(text):
        frames = frames_of(text, " " + LETTERS, np.random.default_rng(0), noise=0)[:, :4]
        (found,) = beam_search([frames], characters, 8, [scorer], [1e-6])
        assert found[0].text == text
        return found[0].parts[0]

    # Each word has half the model's probability, and so has each way to end it.
    ab, b = np.log1p(0.1 * 0.25 / (0.3 * 0.4 * 0.2)), np.log1p(0.1 * 0.25 / (0.4 * 0.1))
    assert score("ab b") == pytest.approx(ab + b, abs=0.02)
    assert score("ab baab b") == pytest.approx(ab + b, abs=0.02)


def test_spliced_frames_spell_new_words():
    characters, random = " " + LETTERS, np.random.default_rng(0)
    truths = ["abcd fbca", "deed feea", "cafe abcd"]
    rows = [frames_of(text, characters, random, noise=0) for text in truths]
    made, texts = make_new_word_rows(rows, truths, characters, seen=["Abcd, fbca", "deed feea"])
    assert [greedy_decode(frames, characters) for frames in made] == texts
    assert set(" ".join(texts).split()) == {
        *("cafe", "abca", "fbcd", "deea", "feed"),
        *("ded", "dea", "fed", "fea", "deeed", "deeea", "feeed", "feeea"),
    }


def test_with_no_new_word_to_judge_by_the_weight_does_not_rise():
    frames = np.log([[1e-9, 0.6, 0.4]])
    decoder = Decoder("ab", Lexicon(["b"]), frequencies=[0.5, 0.25, 0.25])
    assert decoder.tune([frames] * 50, ["b"] * 50, ["a", "b"]).model_weight == 0.5


def test_a_run_of_release_0_1_0_keeps_its_scores(monkeypatch, tmp_path):
    folder = RunFolder(tmp_path)
    folder.language.mkdir()
    (folder.language / "model.keras").touch()
    settings = {"model_weight": 0.7, "word_weight": 12.0, "bonus": 1.5, "words": []}
    (folder.language / "search.json").write_text(json.dumps(settings))
    monkeypatch.setattr(language, "load_model", lambda _: Lexicon(["ab", "b"]))
    frames = frames_of("ab", LETTERS, np.random.default_rng(0), noise=0)
    best = language.load_decoder(folder, LETTERS).search([frames])[0][0]
    assert (best.text, best.score) == ("ab", pytest.approx(0.7 * np.log(0.25) + 3, abs=0.02))
