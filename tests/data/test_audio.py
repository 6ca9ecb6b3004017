import gzip
import shutil
import struct
import wave
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from keras_seq import InputError
from keras_seq.data import read_clips
from keras_seq.data.audio import AudioReading, as_clip, is_one_clip, stream_clips
from tests.data.audio_support import PCM, SOUND, encoded
from tests.data.tfds_support import stored

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def put(*names, content=None):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        content = content.encode() if isinstance(content, str) else content
        name.write_bytes(encoded() if content is None else content)


def named(data, **reading):
    return [(clip.label, clip.speaker) for clip in read_clips(data, **reading)]


def test_a_file_from_the_standard_librarys_writer():
    with wave.open("a.wav", "wb") as file:
        file.setparams((2, 2, 44_100, 0, "NONE", ""))
        file.writeframes(np.stack([PCM, PCM // 2], axis=1).tobytes())
    clip = as_clip("a.wav")
    assert (clip.rate, clip.samples.dtype, clip.place) == (44_100, np.float32, "a.wav")
    np.testing.assert_allclose(clip.samples, 0.75 * SOUND, atol=2e-5)


@pytest.mark.parametrize(
    "kind",
    [
        "WAV PCM_U8",
        "WAV PCM_24",
        "WAV PCM_32",
        "WAV FLOAT",
        "WAV ULAW",
        "WAVEX PCM_16",
        "FLAC PCM_24",
    ],
)
def test_every_depth_has_the_same_scale(kind):
    put("a.wav.gz", content=gzip.compress(encoded(np.tile(SOUND, (3, 1)).T, 96_000, *kind.split())))
    coarse = kind.endswith(("U8", "LAW"))
    np.testing.assert_allclose(as_clip("a.wav.gz").samples, SOUND, atol=0.02 if coarse else 1e-6)


@pytest.mark.parametrize(
    "sound",
    [
        SOUND,
        PCM,
        PCM.tolist(),
        PCM.astype(np.int64),
        PCM.astype(np.int32) << 16,
        (PCM.astype(np.int32) + 32768).astype(np.uint16),
        SOUND[None],
        np.stack([SOUND, SOUND]),
        np.stack([SOUND, -SOUND], axis=1),
        (PCM, 8000),
        (8000.0, PCM),
        encoded(format="FLAC"),
    ],
    ids=lambda sound: type(sound).__name__,
)
def test_every_form_in_memory_is_the_same_sound(sound):
    clip = as_clip(sound, rate=8000)
    assert clip.rate == 8000 and is_one_clip(sound) and not is_one_clip([sound, sound])
    np.testing.assert_allclose(clip.samples, SOUND, atol=1e-6)


@pytest.mark.parametrize(
    ("sound", "words"),
    [
        (b"", "is empty"),
        (encoded(SOUND[:0]), "is empty"),
        (np.zeros(0), "is empty"),
        (b"RIFF, and then no sound", "cannot be read as audio"),
        (encoded()[:500], "cut short"),
        (encoded(np.tile(SOUND, 40), format="FLAC")[:9000], "cannot be read as audio|cut short"),
        (encoded([0, np.nan], subtype="FLOAT"), "not finite"),
        ([0.0, np.inf, 0.0], "not finite"),
        (np.array([1e300]), "not finite"),
        ((SOUND, 16), "cannot be the rate"),
        (np.zeros((80, 100)), "not features"),
        (None, "not an array"),
        ([[1, 2], [3]], "not an array"),
        (np.zeros(16_000 * 601, np.int8), "601.0 seconds"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_clip_is_named(sound, words):
    with pytest.raises(InputError, match=f"mine.*({words})"):
        as_clip(sound, place="mine")


def test_a_file_written_to_a_pipe_is_whole():
    file = bytearray(encoded())
    file[4:8] = file[40:44] = struct.pack("<I", 0xFFFFFFFF)
    np.testing.assert_allclose(as_clip(bytes(file)).samples, SOUND)


def test_a_long_clip_ends_the_reading_before_it_is_decoded(monkeypatch):
    put("a/yes/long.flac", content=encoded(np.zeros(601_000), 1000, "FLAC"))
    put("a/yes/z.wav", "a/zero/1.wav")
    monkeypatch.delattr(soundfile.SoundFile, "read")
    with pytest.raises(InputError, match=r"long.flac lasts 601.0 seconds.*limit of 600"):
        read_clips("a")


@pytest.mark.parametrize("archive", [None, "zip", "xztar"])
def test_a_folder_for_each_label(archive):
    put("set/all/no/1.WAV", "set/all/no/more/2.wav", "set/all/ещё/1.wav", "set/all/no/._1.wav")
    put("set/all/README.md", "set/all/no/notes.txt", "set/all/info.json", content="{}")
    put("set/all/no/broken.wav", content=b"")
    with pytest.warns(UserWarning, match=r"Left out 1 .*\n.*no/broken.wav is empty"):
        found = named(shutil.make_archive("packed", archive, "set") if archive else "set")
    assert found == [("no", None), ("no", None), ("ещё", None)]


def test_labels_and_speakers_in_names():
    put("flat/7_anna_0.wav", "flat/up_bo_12.wav", "by/7/7_anna_0.wav", "by/up/up_bo_1.wav")
    expected = [("7", "anna"), ("up", "bo")]
    with pytest.warns(UserWarning, match="label '7' by the speaker 'anna'"):
        assert named("flat") == expected
    assert named("flat", name_pattern="{label}_{speaker}_*") == named("by") == expected
    assert named("flat", name_pattern="{speaker}_{label}_*.wav", files="7*") == [("anna", "7")]
    assert named("by", name_pattern="*_{speaker}_*") == expected
    assert named("by", name_pattern="{speaker}/*_{label}_*") == [x[::-1] for x in expected]
    with pytest.raises(InputError, match=r"7_anna_0.wav does not match"):
        read_clips("flat", name_pattern="{label}-*")
    with pytest.raises(InputError, match="name_pattern"):
        read_clips("flat", name_pattern="{digit}_*")
    put("flat/noise.wav")
    with pytest.raises(InputError, match=r"but noise.wav does not"):
        read_clips("flat")


def test_splits_are_not_taken_for_labels():
    put("set/train/yes/1.wav", "set/train/no/1.wav", "set/test/yes/1.wav")
    with pytest.raises(InputError, match="look like splits"):
        read_clips("set")
    assert named("set", files="train") == [("no", None), ("yes", None)]
    assert named("set/test") == [("yes", None)]


def test_transcripts_in_text_files():
    put("set/anna/1.wav", "set/bo/1.wav")
    put("set/anna/1.txt", "set/bo/1.lab", content="good day\n")
    assert named("set", name_pattern="{speaker}/*") == [("good day", "anna"), ("good day", "bo")]
    put("book/19/19-1.flac", "book/19/19-2.flac", "book/wav/p3.wav")
    put("book/19/19.trans.txt", content="19-2 IT ENDS\n\n19-1 IT BEGINS\n")
    put("book/txt/p3.txt", content="Please call.")
    put("book/CHAPTERS.TXT", content="Böll".encode("cp1252"))
    assert [label for label, _ in named("book")] == ["IT BEGINS", "IT ENDS", "Please call."]


@pytest.mark.parametrize(
    ("name", "text", "reading"),
    [
        ("a.csv", 'path,text,speaker\nwavs/1.wav,"""Go"" now",anna\nwavs\\2.wav,stop,7\n', {}),
        ("a.txt", 'wavs/1.wav\t"Go" now\tanna\n./wavs/2.wav\tstop\t7\n', {}),
        (
            "a.tsv",
            'client_id\tpath\tsentence\tage\nanna\t1.wav\t"Go" now\t3\n7\t2.wav\tstop\t\n',
            {},
        ),
        ("a.csv", 'Ton;Wer;Satz\n1.wav;anna;"""Go"" now"\n2.wav;7;stop\n', {"speaker_column": 1}),
        ("a.csv", '1|"Go" now|anna\n2|stop|7\n', {}),
        (
            "a.jsonl",
            '{"audio_filepath": "wavs/1.wav", "text": "\\"Go\\" now", "speaker": "anna"}\n'
            '{"audio_filepath": "wavs/2.wav", "text": "stop", "speaker": 7}\n',
            {},
        ),
    ],
    ids=["csv", "headless", "common-voice", "own-names", "ids", "manifest"],
)
def test_a_tables_paths_start_at_its_folder(name, text, reading):
    put("set/wavs/1.wav", "set/wavs/2.wav")
    put(f"set/{name}", content=text)
    places = [f"set/{name}"]
    places += [] if name == "a.txt" else ["set", shutil.make_archive("packed", "gztar", ".", "set")]
    for place in places:
        assert named(place, **reading) == [('"Go" now', "anna"), ("stop", "7")]


def test_what_a_table_lacks_is_named():
    put("set/1.wav", "set/2.wav", "set/3.wav", "set/4.wav")
    put("set/a.csv", content="file,label\n1.wav,a\n2.wav,b\n3.wav,\n5.wav,c\n")
    with pytest.warns(
        UserWarning, match=r"line 5: there is no file '5.wav'.*\n.*4.wav is not listed"
    ):
        assert named("set") == [("a", None), ("b", None), (None, None)]
    with pytest.raises(InputError, match="line 5"):
        list(stream_clips("set/a.csv", AudioReading()))
    put("set/b.csv", content="1.wav,anna,good day to you\n")
    with pytest.raises(InputError, match="label_column"):
        read_clips("set/b.csv")
    with pytest.raises(InputError, match=r"several tables of clips: a.csv, b.csv"):
        read_clips("set")
    put("set/b.csv", content="path\n1.wav\n")
    with pytest.raises(InputError, match=r"no column of labels.*name_pattern"):
        read_clips("set/b.csv")
    with pytest.raises(InputError, match=r"is a folder.*read_clips\('set'\)"):
        as_clip("set")


@pytest.mark.parametrize(
    ("header", "row", "speaker"),
    [
        ("", "1|Go to {}, Dr. No|go to number, doctor No", None),
        ("", "1|go|go", None),
        ("", "1|go|1.{}", None),
        ("", "1|go|anna", "anna"),
        ("File|Text|Person\n", "1|go|p{}", "p0"),
        ("voice|text\n", "1.wav|go", None),
    ],
)
def test_which_column_has_speakers(header, row, speaker):
    put("1.wav")
    put("a.csv", content=header + "\n".join(map(row.format, range(12))))
    assert named("a.csv")[0] == (row.format(0).split("|")[1], speaker)


def test_pairs_in_memory():
    put("1.wav")
    pairs = [("1.wav", 3), ((PCM, 22_050), "b", "anna"), [SOUND, np.int64(4), 5.0]]
    with pytest.warns(UserWarning, match="item 2 has no rate"):
        assert [clip.rate for clip in read_clips(pairs)] == [8000, 22_050, 16_000]
    clips = read_clips(pairs, sample_rate=11_025)
    assert named(clips) == [("3", None), ("b", "anna"), ("4", "5")] and clips[2].rate == 11_025
    assert named(pd.DataFrame({"Path": [Path("1.wav")], "word": ["up"]})) == [("up", None)]
    for bad, words in ([SOUND], r"not \(sound, label\)"), ([(PCM, 8000, "a")], r"\(\(samples"):
        with pytest.raises(InputError, match=words):
            read_clips(bad)
    with pytest.raises(InputError, match=r"2 of the 3 records.*\n.*item 0 is empty"):
        read_clips([(b"", "a"), (b"", "b"), ("1.wav", "c")])


def test_a_tfds_set(monkeypatch):
    from tensorflow_datasets import features

    kinds = {
        "speech": features.Audio(sample_rate=8000),
        "label": features.ClassLabel(names=["no", "yes"]),
        "speaker_id": np.int64,
        "id": features.Text(),
    }
    record = {"speech": PCM.astype(np.int64), "label": 1, "speaker_id": 19, "id": "19-1"}
    name = stored(monkeypatch, features.FeaturesDict(kinds), {"train": [record]})
    (clip,) = read_clips(name)
    assert (clip.label, clip.speaker, clip.rate) == ("yes", "19", 8000)
    np.testing.assert_allclose(clip.samples, SOUND)
    assert named(name, label_column="id") == [("19-1", "19")]


@pytest.mark.slow
def test_the_spoken_digits(shared_data):
    found = named(shared_data / "speech/fsdd.tar.xz", name_pattern="{label}_{speaker}_*")
    assert list(Counter(found).values()) == [50] * 60
