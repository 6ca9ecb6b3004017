"""The features, the resampling, the augmentation and the splits, each against its own oracle."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.signal

from keras_seq import InputError, tasks
from keras_seq.data.audio import Clip
from keras_seq.tasks.speech import Options, frames, resampling
from keras_seq.tasks.speech.augmentation import SoundAugmenter
from keras_seq.tasks.speech.junk import draw_junk
from keras_seq.tasks.speech.model import Design, SoundModel

read = tasks.get("speech").read


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count).astype(np.float32)


def masked_frames(sounds, causal=False, text=False):
    model = SoundModel(Design(["a"], text, 8000, 8000, causal, 0, 0.0)._asdict(), [])
    lengths = np.array(list(map(len, sounds)))
    padded = np.stack([np.pad(x, (0, lengths.max() - len(x)), constant_values=9) for x in sounds])
    values, present = model.compute_frames((padded.astype(np.float32), lengths))
    return [row[kept] for row, kept in zip(values.numpy(), present.numpy(), strict=True)]


@pytest.mark.parametrize("rate", [8000, 11_025, 16_000])
@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_mel_power_is_librosas(rate, whole):
    """Its own spectrogram takes half a minute of compiling, and its filters none."""
    import librosa

    framing, sound = frames.Framing(rate), noise(rate // 2) + 3
    size = 256 if rate == 8000 else 512
    pieces = np.lib.stride_tricks.sliding_window_view(sound, framing.window)[:: framing.hop]
    window = scipy.signal.get_window("hann", framing.window)
    spectra = np.fft.rfft(scipy.signal.detrend(pieces, type="constant") * window, size)
    bands = {"sr": rate, "n_fft": size, "n_mels": 40, "fmin": 60, "fmax": 0.475 * rate}
    bands |= {"htk": True, "norm": None}
    found = frames.compute_mel_power(sound, framing).numpy()
    wanted = np.abs(spectra) ** 2 @ librosa.filters.mel(**bands).T
    np.testing.assert_allclose(np.log(found), np.log(wanted), atol=1e-3)
    if not whole:
        return
    # librosa keeps each window's mean, which shows in the lowest bands alone.
    centred = np.pad(sound - 3, (size - framing.window) // 2)
    lengths = {"win_length": framing.window, "hop_length": framing.hop}
    wanted = librosa.feature.melspectrogram(y=centred, center=False, **lengths, **bands).T
    np.testing.assert_allclose(np.log(found[:, 3:]), np.log(wanted[:, 3:]), atol=0.03)


@pytest.mark.parametrize("causal", [False, True])
def test_frames_ignore_loudness_offset_and_padding(causal):
    sound = noise(3000) * np.hanning(3000)
    same = [sound, 1e-5 * sound, 1e9 * sound, sound + 2]
    first, *others, _, silent, short = masked_frames(
        [*same, noise(5000), sound * 0, sound[:1]], causal
    )
    assert len(first) == 11 and first.std() > 0.1
    for other in others:
        np.testing.assert_allclose(other, first, atol=2e-3)
    assert np.isfinite(silent).all() and np.isfinite(short).all() and len(short) == 1


def test_a_symbols_long_pauses_are_skipped_and_a_texts_are_not():
    word, room = noise(2400) * np.hanning(2400), 0.02 * noise(240 * 200, seed=1)
    sounds = [room[: 2 * x + 2400] + np.pad(word, x) for x in (240 * 20, 240 * 90)]
    short, long = masked_frames(sounds)
    assert 10 < len(short) < 25 and abs(len(long) - len(short)) <= 1
    assert len(masked_frames(sounds, text=True)[1]) == 188


@pytest.mark.parametrize("rate", [4000, 8000, 11_025, 44_100, 48_000, 8001])
def test_resampling_keeps_speech_and_drops_what_would_alias(rate):
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(rate // 4) / rate).astype(np.float32)

    sound = tone(700, rate) + 5 + (tone(5300, rate) if rate > 11_000 else 0)
    whole = resampling.resample(sound, rate, 8000)
    np.testing.assert_allclose(whole[50:1950], tone(700, 8000)[50:1950] + 5, atol=0.01)

    rows, lengths = np.stack([sound, sound]), [len(sound), 1]
    found, counts = (
        x.numpy() for x in resampling.resample_in_graph(rows, lengths, [rate, 8000], 8000)
    )
    assert counts.tolist() == [len(whole), 1] and found[1, 0] == sound[0]
    np.testing.assert_allclose(found[0], whole, atol=1e-3)

    resampler, cuts = resampling.Resampler(rate, 8000), [0, 1, 2, 30, 31, 500, 500, 900]
    chunks = [resampler.feed(x) for x in np.split(sound, cuts)]
    chunks.append(resampler.feed(sound[:0], last=True))
    np.testing.assert_allclose(np.concatenate(chunks), whole, atol=1e-4)


def test_augmenting_follows_its_generator_and_its_strength():
    clips = [Clip(noise(2000 + 100 * x, x), 8000) for x in range(16)]
    examples, rows = SoundAugmenter(8000, False, clips), np.arange(16)

    def drawn(strength, seed):
        return examples.augment(rows, strength, np.random.default_rng(seed))[0]

    first, plain = drawn(1, 0), drawn(0, 0)
    assert all(map(np.array_equal, first, drawn(1, 0)))
    assert not any(map(np.array_equal, first, drawn(1, 1)))
    assert (
        first.time_mask.any()
        and first.band_mask.any()
        and not plain.time_mask.any()
        and not plain.band_mask.any()
    )
    np.testing.assert_array_equal(plain.mixing, np.tile(np.eye(40), (16, 1, 1)))
    for clip, row, (length,) in zip(clips, plain.waveform, plain.lengths, strict=True):
        np.testing.assert_allclose(row[:length], clip.samples - clip.samples.mean(), atol=1e-6)


def clips_of(speakers):
    takes = [(x, y, z) for x in "ab" for y in range(speakers) for z in range(10)]
    return [Clip(noise(9), 8000, x, f"s{y}", f"set/{x}_s{y}_{z}.wav") for x, y, z in takes]


@pytest.mark.parametrize(
    ("speakers", "share", "apart"), [(10, None, True), (6, None, False), (6, 0.2, True)]
)
def test_whole_speakers_are_held_out_once_one_fits_the_share(speakers, share, apart):
    parts = read(clips_of(speakers), Options(validation=share)).parts
    train, val = ({clip.speaker for clip in parts[name]} for name in ("train", "val"))
    assert train.isdisjoint(val) == apart and len(parts["val"]) == (20 if apart else 12)


def test_parts_are_chosen_by_file_and_by_speaker():
    clips, options = clips_of(3), Options(test_files="*_[0-1].wav", validation_speakers=["s2"])
    inputs = read(clips, options)
    assert {name: len(x) for name, x in inputs.parts.items()} == {"train": 32, "val": 20, "test": 8}
    assert {clip.place[-5] for clip in inputs.parts["test"]} == {"0", "1"}
    clips[5] = replace(clips[5], samples=noise(9, seed=1))
    assert read(clips, options).fingerprints["train"] != inputs.fingerprints["train"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"test_files": "dev/*"}, "No file .* such as set/a_s0_0.wav"),
        ({"test_files": "*"}, "no clip is left"),
        ({"test_files": ["a"]}, "Give a pattern"),
        ({"test_speakers": ["anna"]}, "no clip by the speaker 'anna'.*'s0'"),
        ({"test_speakers": "s0"}, "list of speakers"),
        ({"test": 0.1, "test_files": "*"}, "test and test_files both"),
        ({"model_rate": 16}, "model_rate"),
        ({"words": ["a"]}, "read as symbols"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        read(clips_of(2), Options(**options))


@pytest.mark.parametrize("length", [1, 2, 4000])
def test_junk_is_finite_and_has_the_length_of_the_clip_that_it_replaces(length):
    random = np.random.default_rng(0)
    for real in np.zeros(1, "f"), random.standard_normal(3000, "f"):
        sounds = np.stack([draw_junk(real.copy, length, 8000, random) for _ in range(60)])
        assert sounds.shape == (60, length) and set(np.abs(sounds).max(axis=1)) <= {0, 1}


def test_junk_replaces_its_share_of_a_batch():
    clips = [Clip(np.sin(np.arange(2000, dtype="f")), 8000)]
    inputs, is_junk = SoundAugmenter(8000, False, clips, junk=0.3).augment(
        np.zeros(200, int), 0, np.random.default_rng(0)
    )
    changed = np.abs(inputs.waveform - clips[0].samples).max(axis=1) > 0.01
    assert (changed == is_junk).all() and 0.2 < is_junk.mean() < 0.4
