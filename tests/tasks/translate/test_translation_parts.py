import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_seq.data.text.pairs import Pair
from keras_seq.layers import plain_loop
from keras_seq.tasks.translate import Options
from keras_seq.tasks.translate.batches import EncodedPairs, PairBatches, compute_piece_losses
from keras_seq.tasks.translate.data import read_splits
from keras_seq.tasks.translate.model import Design
from keras_seq.tasks.translate.plan import build_model
from keras_seq.tasks.translate.report import TranslationReport
from tests.data.tfds_support import stored
from tests.zoo import OddCell, assert_close, randomised

SIZE = 9


def random_pairs(count, seed=0):
    random = np.random.default_rng(seed)
    sizes = random.integers(1, 7, (2, count))
    return EncodedPairs(*([random.integers(3, SIZE, size) for size in side] for side in sizes))


def random_model(width=8, **options):
    vocabulary = {"pieces": ["x"] * SIZE, "scores": [0.0] * SIZE}
    design = Design(vocabulary, vocabulary, width, 0.0, 1.0)
    return randomised(build_model(Options(**{"units": width, "layers": 1} | options), design))


@pytest.mark.parametrize(
    "options",
    [
        {"cell": "lstm", "decoder_layers": 2},
        {"cell": "gru", "width": 7},
        {"cell": "elman", "layers": 2, "feedback": True},
        {"cell": "jordan", "cell_options": {"output_units": 3}},
        pytest.param({"cell": "reservoir"}, marks=pytest.mark.slow),
        pytest.param({"cell": OddCell}, marks=pytest.mark.slow),
    ],
    ids=["lstm", "gru", "elman", "jordan", "reservoir", "own"],
)
def test_step_by_step_and_alone_a_pair_scores_as_in_a_padded_batch(options):
    model, pairs = random_model(**options), random_pairs(5)
    batch = pairs.batch()
    row = batch.inputs["source"].astype(bool).sum(axis=1).argmin()
    alone = pairs.take([row]).batch().inputs
    with plain_loop():
        whole = model.logits(model(batch.inputs))[row].numpy()
        step, states = model.make_step(model.encode(alone["source"])), model.initial_states(1)
    real = [1, *range(3, SIZE)]
    for time, token in enumerate(alone["previous"][0]):
        logits, states = step(np.array([[token]]), states)
        assert_close(logits.numpy()[0, 0, real], whole[time, real])


def test_a_saved_model_keeps_its_projections():
    model, inputs = random_model(cell="reservoir", width=7), random_pairs(3).batch().inputs
    model.save("model.keras")
    with plain_loop():
        assert_close(keras.saving.load_model("model.keras")(inputs), model(inputs), 0)


def test_the_smoothed_loss_and_its_gradients_are_those_of_keras():
    model, batch = random_model(cell="elman"), random_pairs(4).batch()
    random = np.random.default_rng(0)
    features = tf.Variable(random.normal(size=(*batch.targets.shape, 8)), dtype="float32")
    with tf.GradientTape(persistent=True) as tape:
        ours = compute_piece_losses(model, 0.3, tf.constant(batch.targets), features)
        logits = features @ tf.transpose(model.target_table) + model.bias
        wanted = tf.one_hot(batch.targets, SIZE)
        theirs = keras.losses.categorical_crossentropy(wanted, logits, True, 0.3) * batch.weights
    sources = [features, model.target_table.value, model.bias.value]
    found = ([x, *map(tf.convert_to_tensor, tape.gradient(x, sources))] for x in (ours, theirs))
    assert_close(*found)


def test_batches_have_little_padding_and_a_growing_share_of_own_choices():
    data = PairBatches(random_pairs(1024), 64, seed=0, sampling=0.4)
    batches = [data.batch(step)[0] for step in range(48)]
    assert len({x.targets.shape[1] for x in batches}) > 3
    shares = [batches[step].inputs["own"].mean() for step in (0, 16, 32, 47)]
    assert shares == pytest.approx([0, 0.2, 0.4, 0.4], abs=0.1)
    assert "own" not in PairBatches(random_pairs(8), 4, 0, sampling=0).batch(3)[0].inputs


def test_no_source_is_both_trained_on_and_held_out():
    pairs = [(f"{'sS'[x % 2]}{x // 4}", f"t{x}") for x in range(400)]
    parts = read_splits(pairs, Options(test=0.2)).parts
    assert {name: len(x) for name, x in parts.items()} == {"train": 300, "val": 20, "test": 80}
    assert sum(len({pair.source.lower() for pair in x}) for x in parts.values()) == 100


def test_a_tfds_set_brings_its_own_splits(monkeypatch):
    from tensorflow_datasets import features

    splits = {x: [{"de": x, "en": x.upper()}] for x in ("train", "validation", "test")}
    name = stored(monkeypatch, features.Translation(["de", "en"]), splits, ("de", "en"))
    parts = read_splits(name, Options()).parts
    assert [x[0].target for x in parts.values()] == ["TRAIN", "VALIDATION", "TEST"]


def test_bleu_counts_characters_in_a_script_without_spaces():
    scored = TranslationReport([Pair("", "一只小狗在草地上奔跑。", "")], ["一只小狗在草地上睡觉。"])
    assert 50 < scored.metrics()["bleu"] < 90 and "tok:char" in scored.text()
