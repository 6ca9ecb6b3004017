"""A file that was cut short is refused, and a whole one is read to its end."""

import io
import re
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile

from keras_seq import InputError
from keras_seq.data import read_clips
from keras_seq.data.audio import as_clip, mp3
from keras_seq.data.audio.clip import decode_audio
from tests.data.audio_support import encoded

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
RATE = 16_000
NOISE = np.random.default_rng(0).uniform(-0.5, 0.5, 2 * RATE)
# The first frames are the largest, so a guess of the length from them falls short.
FADING = np.concatenate([NOISE[: RATE // 2], np.zeros(RATE)])
CODINGS = ["MP3 MPEG_LAYER_III", "OGG VORBIS", "OGG OPUS"]
PLAIN = ["WAV", "WAVEX", "RF64", "W64", "FLAC", "AIFF", "AU", "CAF", "NIST", "AVR", "SVX", "MAT5"]
# Tags may hold anything, such as a picture with what look like frames.
PICTURE = b"\xff\xfb\x90\x00" + np.random.default_rng(1).bytes(996)
ID3V2 = b"ID3\3\0\0\0\0\x07\x68" + PICTURE
ID3V1 = b"TAG" + b"\xff" * 125
APE = PICTURE + b"APETAGEX" + struct.pack("<4I8x", 2000, len(PICTURE) + 32, 1, 0)


def file_of(coding, samples=NOISE, rate=RATE):
    return encoded(samples, rate, *coding.split())


def frames_of(file):
    (part,) = mp3.split_parts(file, "")
    return part.frames


def without_xing(file):
    return b"".join(frames_of(file)[1:])


def assert_cut(file):
    with pytest.raises(InputError, match=r"^mine (is cut short|cannot be read).*(Copy|whole)"):
        as_clip(file, place="mine")


@pytest.mark.parametrize("coding", [*CODINGS, *PLAIN, "CAF ALAC_16", "WAV IMA_ADPCM"])
def test_a_cut_is_refused_in_every_format(coding):
    file = file_of(coding)
    whole, _ = soundfile.read(io.BytesIO(file), dtype="float32")
    np.testing.assert_allclose(as_clip(file).samples, whole, atol=1e-6)
    for size in np.linspace(30, len(file) - 100, 12, dtype=int):
        with pytest.raises(InputError, match=r"^mine (is cut short|is empty|cannot be read)"):
            as_clip(file[:size], place="mine")


@pytest.mark.parametrize("coding", CODINGS)
def test_a_cut_between_pages_or_frames_or_of_one_byte(coding):
    file = file_of(coding)
    if coding.startswith("OGG"):
        ends = [page.start() for page in re.finditer(b"OggS", file)][1:]
    else:
        ends = np.cumsum([len(frame) for frame in frames_of(file)])[:-1]
    for size in [*ends, ends[-1] + 2, len(file) - 1]:
        assert_cut(file[:size])
    assert_cut(file[:-50] + ID3V1)
    assert_cut(file[: ends[-1]] + file)
    assert_cut(file + file[:-50])


def test_an_ogg_file_with_a_page_missing_or_blank():
    file = file_of("OGG VORBIS")
    *_, before, last = (page.start() for page in re.finditer(b"OggS", file))
    assert_cut(file[:before] + file[last:])
    assert_cut(file[:-50] + bytes(50))


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("end", [b"", ID3V1, ID3V2, APE, APE + ID3V1, bytes(300)], ids=len)
def test_tags_change_nothing(coding, end):
    file = file_of(coding)
    np.testing.assert_array_equal(as_clip(ID3V2 + file + end).samples, as_clip(file).samples)


@pytest.mark.parametrize("coding", CODINGS)
def test_joined_files_are_read_to_the_end(coding):
    files = file_of(coding), file_of(coding, np.stack([FADING, FADING], axis=1))
    expected = np.concatenate([as_clip(file).samples for file in files])
    assert len(expected) == len(NOISE) + len(FADING)
    for between in (b"", ID3V1 + ID3V2):
        np.testing.assert_array_equal(as_clip(between.join(files)).samples, expected)
    with pytest.raises(InputError, match=r"lasts 3\.5 seconds"):
        decode_audio(io.BytesIO(b"".join(files)), "mine", max_seconds=3)
    with pytest.raises(InputError, match="joins recordings at 8,000 and 16,000"):
        as_clip(files[0] + file_of(coding, rate=8000))


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize("samples", [FADING, FADING[::-1]], ids=["fading", "rising"])
def test_an_mp3_without_a_xing_header(samples, rate):
    file = file_of("MP3", samples, rate)
    bare, delay = without_xing(file), 1105  # of the encoder and the decoder, which Xing states
    found = decode_audio(io.BytesIO(ID3V2 + bare + ID3V1), "mine", len(samples) // rate + 1).samples
    np.testing.assert_allclose(found[delay:][: len(samples)], as_clip(file).samples, atol=1e-5)
    assert len(as_clip(file + bare).samples) == 2 * len(found)
    assert_cut(bare[:-1])
    assert_cut(bare[:-5] + ID3V1)


def test_many_chunks_before_the_sound_do_not_hide_a_cut():
    file = file_of("WAV")
    file = file[:36] + b"JUNK\3\0\0\0abc\0" * 300 + file[36:]
    assert len(as_clip(file).samples) == len(NOISE)
    assert_cut(file[:-1000])


def test_a_set_names_its_cut_clip():
    Path("set/yes").mkdir(parents=True)
    file = file_of("OGG VORBIS")
    for name, content in {"a.ogg": file, "b.ogg": file[:-900], "c.mp3": file_of("MP3")}.items():
        Path("set/yes", name).write_bytes(content)
    with pytest.warns(UserWarning, match=r"Left out 1 .*\n.*b\.ogg is cut short.*Copy it again"):
        assert [Path(clip.place).name for clip in read_clips("set")] == ["a.ogg", "c.mp3"]


@pytest.mark.parametrize(
    "limit", ["mp3.MAX_FRAMES", "mp3.MAX_PARTS", "ogg.MAX_PAGES", "ogg.MAX_LINKS"]
)
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(f"keras_seq.data.audio.{limit}", 2)
    with pytest.raises(InputError, match="past the limit"):
        as_clip(file_of(limit[:3].upper()) * 3)
