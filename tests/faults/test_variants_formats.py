"""Less usual forms that a format, or the library that writes it, allows."""

import gzip
import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

from keras_seq.data import read_clips
from keras_seq.data.ink import InkReading, load_inks
from keras_seq.data.series import SeriesReading, read_records
from keras_seq.data.tables.delimited import read_delimited
from keras_seq.data.tables.table import TableKind, join_chunks
from keras_seq.data.text.reading import read_text
from keras_seq.embeddings import WordVectors
from keras_seq.errors import InputError
from tests.data.audio_support import PCM, SOUND, encoded
from tests.data.tfds_support import stored
from tests.faults import reader_samples as read
from tests.faults.reader_fuzz import guard
from tests.faults.reader_samples import SAMPLES, attempt, outcome
from tests.faults.reader_variants import judged, tarred

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_json_field_that_comes_late_is_a_column():
    records = [{"t": t, "y": 1} for t in range(1500)] + [{"t": 1500, "late": 7}]
    for data in records, io.StringIO("\n".join(map(json.dumps, records))):
        found = read_records(data, SeriesReading())
        assert found.columns == ["y", "late"] and found.numbers("late")[-1] == 7


def test_json_fields_that_differ_in_case_are_two_if_a_record_has_both():
    found = read_records([{"t": 1, "T": 20}, {"t": 2, "T": 21}], SeriesReading())
    assert (found.times.tolist(), found.numbers("T").tolist()) == ([1, 2], [20, 21])


def test_brackets_in_a_string_are_no_levels_of_json():
    text = '\\"[' * 200
    Path("a.jsonl").write_text(json.dumps({"text": text, "label": "a"}))
    assert read.labelled("a.jsonl") == [(text, ("a",))]


def test_a_bad_line_in_an_array_of_json_has_its_own_number():
    Path("a.json").write_text('\n[\n\n{"text": "a", "label": "b"},\n\noops]')
    with pytest.raises(InputError, match="line 6: this is not JSON"):
        read.labelled("a.json")


def test_stray_quotes_on_every_line_of_a_tsv_are_text():
    lines = [(1, '"a\tb'), *((n, f'{n}"\t"b') for n in range(2, 30_000))]
    with guard():
        blocks = [(1, "".join(f"{line}\n" for _, line in lines))]
        table = join_chunks(read_delimited("a.tsv", blocks, False, TableKind()))
    assert list(table.frame.itertuples(name=None)) == [(x, *y.split("\t")) for x, y in lines]


def test_a_repeated_header_may_have_blanks():
    sample = SAMPLES["labelled, CSV"]
    assert judged(sample, outcome(sample), ["header repeated", "spaces at line ends"])[0] == "same"


@pytest.mark.parametrize(
    ("reader", "data", "noun"),
    [
        (read.series, {"id": ["a", "a", "A", "A"], "y": [1, 2, 3, 4]}, "series"),
        (read.irregular, {"t": [1, 2], "variable": ["é", "e\u0301"], "value": [1, 2]}, "variables"),
        (read_clips, [((SOUND, 8000), "yes", x) for x in ("Ann", "ann")], "speakers"),
        (lambda x: load_inks(x, InkReading()), [([[0, 0]], "a", x) for x in "wW"], "writers"),
    ],
)
def test_names_that_look_alike_get_a_warning(reader, data, noun):
    assert f"are read as two {noun}" in attempt(reader, data).warnings


def test_a_total_under_a_column_of_ids_is_no_series():
    sample = SAMPLES["irregular, wide"]
    found = outcome(sample, sample.content + b"Total,17.75,337,27.1\n")
    assert found.value == outcome(sample).value and "footer" in found.warnings


def test_odd_arrays_of_a_series():
    months = read_records(np.array([0, 12], "m8[M]"), SeriesReading()).numbers("0")
    assert months.tolist() == [0, 365.2425 * 86_400]
    (endless := []).append(endless)
    for data, cause in (endless, "three deep"), ([[1, 2], np.zeros((2, 2))], "differ in shape"):
        with pytest.raises(InputError, match=cause):
            read.series(data)


def test_a_tar_with_a_link_under_any_ending():
    with tarfile.open(fileobj=(stream := io.BytesIO(tarred([]))), mode="w") as tar:
        first, link = tarfile.TarInfo("a"), tarfile.TarInfo("b")
        first.size, link.type, link.linkname = 100_000, tarfile.LNKTYPE, "a"
        tar.addfile(first, io.BytesIO(b"a" * 99_999 + b"\n"))
        tar.addfile(link)
    for name in ("a.tar", "a.tar.xz"):
        for content in stream.getvalue(), gzip.compress(stream.getvalue()):
            Path(name).write_bytes(content)
            assert read.text(name) == ["a" * 99_999] * 2


def test_compression_short_of_either_limit_is_read():
    varied = np.random.default_rng(0).integers(97, 123, 3000, np.uint8).tobytes()
    for unit, size in (b"a", 30 << 20), (varied, 36_000_000):
        Path("a.gz").write_bytes(gzip.compress(unit * (size // len(unit)), 1))
        assert sum(map(len, read_text("a.gz"))) == size


def test_a_line_of_iam_may_end_in_percent_signs():
    found = outcome(SAMPLES["ink, IAM-OnDB's text"], b"CSR:\n\nOne\n%%%%%%%%%%%\n50% off\n")
    assert found.value[0][1] == "50% off"


@pytest.mark.parametrize("kind", ["WAV", "RF64", "W64", "AIFF", "AU", "NIST", "FLAC"])
def test_audio_that_is_cut_short_is_refused(kind):
    whole = encoded(np.tile(SOUND, 20), format=kind)
    assert outcome(SAMPLES["audio, WAV"], whole).value
    refusal = outcome(SAMPLES["audio, WAV"], whole[: len(whole) // 2]).refusal
    assert ("cannot be read" if kind == "FLAC" else "is cut short") in refusal


def test_a_wav_whose_coding_cannot_seek():
    tone = 0.5 * np.sin(np.arange(3200) / 5)
    Path("a.wav").write_bytes(encoded(tone, subtype="GSM610"))
    assert np.corrcoef(read_clips("a.wav")[0].samples[:3200], tone)[0, 1] > 0.9


def test_a_table_of_transcripts_that_ends_in_txt_is_pointed_out():
    found = outcome(SAMPLES["audio, transcripts"], b"a.wav|yes\nb.wav|no\n")
    assert "all.txt seems to list the clips" in found.warnings


def test_vectors_that_could_pass_for_another_format():
    WordVectors(["5"], [[1]]).save("a.txt")
    assert read.vectors("a.txt") == (["5"], [[1]])
    WordVectors(["a"], letters := [np.frombuffer(b"abcdefgh", "<f4").tolist()]).save("a.bin")
    assert read.vectors("a.bin") == (["a"], letters)


def test_a_vocabulary_whose_counts_are_floats():
    found = outcome(SAMPLES["counts, vocabulary"], b"a 7.0\nb 5E+00\nc 2\n")
    assert found.value[:2] == (["a", "b", "c"], [7, 5, 2])


def test_tfds_strings_weights_and_sequences_of_classes(monkeypatch):
    from tensorflow_datasets import features

    kinds = {
        "text": np.str_,
        "tags": features.Sequence(features.ClassLabel(names=["no", "yes"])),
        "weight": np.float32,
    }
    splits = {"train": [{"text": "café", "tags": [1, 0], "weight": 1.0}]}
    name = stored(monkeypatch, features.FeaturesDict(kinds), splits, ("text", "tags", "weight"))
    assert read.labelled(name) == [("café", ("yes", "no"))]
    assert "".join(read_text(name, "cp1252")) == "café"  # that is the encoding of files
    (shard,) = Path("tiny").rglob("*.tfrecord*")
    shard.write_bytes(shard.read_bytes()[:-9])
    with pytest.raises(InputError, match="damaged or missing"):
        read.labelled(name)


def test_tfds_lists_of_texts_are_no_texts(monkeypatch):
    from tensorflow_datasets import features

    kinds = features.TranslationVariableLanguages(["de", "en"])
    name = stored(monkeypatch, kinds, {"train": [{"de": "ja", "en": "yes"}]})
    for reader in (read.text, read.labelled, read.pairs):
        with pytest.raises(InputError, match="tfds:tiny"):
            reader(name)


def test_a_tfds_speaker_that_is_a_plain_string(monkeypatch):
    from tensorflow_datasets import features

    kinds = {"audio": features.Audio(sample_rate=8000), "text": np.str_, "speaker": np.str_}
    record = {"audio": PCM.astype(np.int64), "text": "yes", "speaker": "ann"}
    name = stored(monkeypatch, features.FeaturesDict(kinds), {"train": [record]})
    assert read.clips(name)[0][2:] == ("yes", "ann")


@pytest.mark.slow
def test_a_character_that_is_very_rare_has_a_piece():
    from keras_seq.embeddings.unigram import train_unigram

    sentences = [f"{'the quick brown fox ' * 20}{n}" for n in range(180_000)]
    assert "Ω" in train_unigram([*sentences, "Ω"], 60)["pieces"]
