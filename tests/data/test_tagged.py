"""Each way to give tagged sentences, and sentences to tag."""

import gzip
import io
import json
import zipfile
from pathlib import Path

import conllu
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from keras_seq.data.tagged.reading import TaggedReading, read_tagged, read_untagged
from keras_seq.data.tagged.schemes import detect_scheme
from keras_seq.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

PAIRS = [
    (["Ann", "Lee", "said", '"', "NA", '"'], ["B-PER", "I-PER", "O", "O", "B-ORG", "O"]),
    (["#", "1", ",", "null", "it's"], ["O", "O", "O", "O", "O"]),
    (["#tbt", "in", "Zürich"], ["O", "O", "B-LOC"]),
]
TOKENS, TAGS = map(list, zip(*PAIRS, strict=True))
BY_SENTENCE = pd.DataFrame({"id": [7, 8, 9], "tokens": TOKENS, "ner_tags": TAGS})
BY_WORD = BY_SENTENCE.explode(["tokens", "ner_tags"]).set_axis(
    ["sentence_id", "word", "tag"], axis=1
)
NAMES = ["O", "B-PER", "I-PER", "B-ORG", "B-LOC"]
NUMBERED = BY_SENTENCE.assign(ner_tags=[list(map(NAMES.index, x)) for x in TAGS])
CONLLU = """# sent_id = 1
# text = Vámonos a New York
1-2\tVámonos\t_\t_\t_\t_\t_\t_\t_\t_
1\tVamos\tir\tVERB\tv\t_\t0\troot\t_\t_
2\tnos\tnosotros\tPRON\tp\t_\t1\tobj\t_\t_
2.1\tva\tir\tVERB\tv\t_\t_\t_\t1:conj\t_
3\tNew York\tNew York\tPROPN\tn\t_\t1\tobl\t_\t_

1\t#\t#\tSYM\ts\t_\t0\troot\t_\t_
2\t_\t_\tPUNCT\t_\t_\t1\tpunct\t_\t_
"""


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text.encode())
    return name


def read(source, **options):
    return [(list(x.tokens), list(x.tags)) for x in read_tagged(source, TaggedReading(**options))]


def columns(line="{word} {tag}", between="\n", above="", pairs=PAIRS):
    return between.join(
        above
        + "".join(
            line.format(word=word, tag=tag, n=n, sentence=sentence) + "\n"
            for n, (word, tag) in enumerate(zip(*pair, strict=True), 1)
        )
        for sentence, pair in enumerate(pairs)
    )


def lines(lists):
    return "".join(" ".join(x) + "\n" for x in lists)


FILES = {
    "spaces.txt": columns(),
    "padded.txt": columns("  {word:10}{tag}  ", "\n\n\n"),
    "tabs.tsv": columns("{word}\t{tag}", "\t\n"),
    "mixed.txt": columns("{word}\t{tag}").replace("\t", " ", 3),
    "windows.conll": "\ufeff" + columns().replace("\n", "\r\n"),
    "eng.train": "-DOCSTART- -X- -X- O\n\n" + columns("{word} NN I-NP {tag}"),
    "comments.txt": columns(above="# sent_id = 1\n# id=4\n#begin document (a)\n# A comment\n"),
    "comments.tsv": columns("{word}\t{tag}", above="# comment\n# text = a\n"),
    "multiconer.conll": columns("{word} _ _ {tag}", above="# id 12\tdomain=en\n"),
    "numbered.tsv": columns("{n}\t{word}\t{tag}"),
    "sources.tsv": columns("{n}\t{word}\t{tag}", above="#\thttp://a.de\t[2009-10-17]\n"),
    "lower-case.txt": columns(pairs=[(x, [z[0].lower() + z[1:] for z in y]) for x, y in PAIRS]),
    "documents.csv": BY_WORD.assign(sentence_id=1, doc_id=BY_WORD.sentence_id).to_csv(),
    "tags-first.bio": columns("{tag}\t{word}"),
    "header.txt": "tag word\n" + columns("{tag} {word}"),
    "header.tsv": "Token\tNER\tPOS\n" + columns("{word}\t{tag}\tNN"),
    "ids.tsv": columns("{sentence}\t{word}\t{tag}", ""),
    "sentences.txt": "".join(f"{' '.join(x)}\t{' '.join(y)}\n" for x, y in PAIRS),
    "words.csv": BY_WORD.to_csv(index=False),
    "index.csv": BY_WORD.reset_index(drop=True).to_csv(),
    "quoted.tsv": BY_WORD.to_csv(index=False, sep="\t"),
    "all-quoted.tsv": BY_WORD.to_csv(index=False, sep="\t", header=False, quoting=1),
    "other-id.csv": BY_WORD.rename(columns={"sentence_id": "tweet"}).to_csv(index=False),
    "no-header.csv": BY_WORD.to_csv(index=False, header=False),
    "empty-rows.csv": "word,tag\n"
    + ",\n".join(pd.DataFrame(x).T.to_csv(index=False, header=False) for x in PAIRS),
    "lists.csv": BY_SENTENCE.to_csv(),
    "arrays.csv": BY_SENTENCE.map(np.array).to_csv(),
    "a.jsonl": BY_SENTENCE.assign(pos_tags=0, label="x").to_json(orient="records", lines=True),
    "json.txt": BY_SENTENCE.to_json(orient="records", indent=1),
}


@pytest.mark.parametrize("name", FILES)
def test_each_file_gives_the_same_sentences(name):
    assert read(write(name, FILES[name])) == PAIRS


@pytest.mark.parametrize("name", FILES)
def test_each_file_gives_its_tokens_to_predict(name):
    found = read_untagged(name, io.BytesIO(FILES[name].encode()), TaggedReading())
    expected = lines(TOKENS).splitlines() if name == "sentences.txt" else TOKENS
    assert [x.sentence for x in found] == expected


MEMORY = {
    "pairs": PAIRS,
    "an iterator": zip(map(np.array, TOKENS), map(pd.Series, TAGS), strict=True),
    "two lists": (TOKENS, TAGS),
    "two columns": (BY_SENTENCE.tokens, BY_SENTENCE.ner_tags),
    "strings": [(" ".join(x), " ".join(y)) for x, y in PAIRS],
    "NLTK": [list(zip(*x, strict=True)) for x in PAIRS],
    "dicts": BY_SENTENCE.to_dict("records"),
    "a sentence a row": BY_SENTENCE,
    "a word a row": BY_WORD,
}


@pytest.mark.parametrize("name", MEMORY)
def test_each_form_in_memory_gives_the_same_sentences(name):
    assert read(MEMORY[name]) == PAIRS


def test_two_sentences_in_memory_are_told_from_two_lists():
    assert read(tuple(PAIRS[:2])) == read((TOKENS[:2], TAGS[:2])) == PAIRS[:2]


def test_binary_tables():
    BY_WORD.to_excel("words.xlsx", index=False)
    BY_WORD.to_parquet("words.parquet", index=False)
    BY_SENTENCE.to_parquet("lists.parquet")
    assert read("words.xlsx") == read("words.parquet") == read("lists.parquet") == PAIRS


def test_one_line_of_json():
    assert read(write("a.jsonl", json.dumps({"words": TOKENS[0], "labels": TAGS[0]}))) == PAIRS[:1]


def test_numbers_are_named_by_an_option_or_by_the_parquet_file():
    NUMBERED.to_json("a.jsonl", orient="records", lines=True)
    with pytest.warns(UserWarning, match="the tags are numbers.* Set tag_names"):
        assert read("a.jsonl")[2][1] == ["0", "0", "4"]
    assert read("a.jsonl", scheme="plain")[2][1] == ["0", "0", "4"]
    assert read("a.jsonl", tag_names=NAMES) == read(PAIRS, tag_names=NAMES) == PAIRS
    with pytest.raises(InputError, match=r"a\.jsonl, line 3: the tag 4 has no name"):
        read("a.jsonl", tag_names=NAMES[:-1])
    features = {"id": {"dtype": "int64"}, "ner_tags": {"feature": {"names": NAMES}}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(NUMBERED).replace_schema_metadata(metadata), "a.parquet")
    assert read("a.parquet") == PAIRS


def test_character_offsets():
    text = "😀 Ann's in New York-based हिंदी 東京に, 3.5."
    spans = [(11, 19, "LOC"), (2, 5, "PER"), (32, 34, "LOC")]
    tokens = "😀 Ann 's in New York - based हिंदी 東 京 に , 3.5 ."
    tags = "O B-PER O O B-LOC I-LOC O O O B-LOC I-LOC O O O O"
    expected = [(tokens.split(), tags.split()), (["No", "one"], ["O", "O"])]
    named = [{"start_offset": x, "end_offset": y, "label": z} for x, y, z in spans]
    for key, cell in ("label", spans), ("entities", named):
        records = [{"text": text, key: cell}, {"text": "No one", key: []}]
        assert read(write("a.jsonl", "\n".join(map(json.dumps, records)))) == expected
    spacy = [[text, {"entities": spans}], ["No one", {"entities": []}]]
    for form in json.dumps(spacy), json.dumps(spacy, indent=1), "\n".join(map(json.dumps, spacy)):
        assert read(write("a.json", form)) == expected
    assert read([(text, {"entities": spans}), ("No one", [])]) == expected
    with pytest.warns(UserWarning, match="item 0: the span 'An' .* a part of one"):
        read([(text, [(2, 4, "PER")])])


def test_prodigy_is_read_by_its_text():
    tokens = [{"text": "In", "start": 0, "end": 2}, {"text": "Oslo", "start": 3, "end": 7}]
    spans = [{"start": 3, "end": 7, "token_start": 1, "token_end": 1, "label": "LOC"}]
    line = json.dumps({"text": "In Oslo", "tokens": tokens, "spans": spans, "answer": "accept"})
    assert read(write("a.jsonl", line)) == [(["In", "Oslo"], ["O", "B-LOC"])]
    (found,) = read_untagged("a.jsonl", io.BytesIO(line.encode()), TaggedReading())
    assert found.sentence == "In Oslo"


@pytest.mark.parametrize(
    "text",
    [
        "doc_id,sent_id,word,tag\n1,1,a,X\n1,1,b,X\n2,1,c,X\n2,2,d,X\n",
        "sent_id,word,tag,File Name\n1,a,X,p\n,b,X,\n1,c,X,q\n2,d,X,\n",
        "document,word,tag\np,a,X\np,b,X\nq,c,X\n,,\nq,d,X\n",
    ],
)
def test_a_sentence_ends_with_its_document(text):
    assert [x for x, _ in read(write("a.csv", text))] == [["a", "b"], ["c"], ["d"]]


@pytest.mark.parametrize(
    ("written", "given", "tags", "scheme"),
    [
        ("PER PER LOC O L", "io", "B-PER I-PER B-LOC O B-L", "bio"),
        ("per o 0", "io", "B-per O O", "bio"),
        ("B-PER B-PER O", "io", "B-PER B-PER O", "bio"),  # test data may differ
        ("b-per i-per o", None, "B-per I-per O", "bio"),
        ("B-LOC M-LOC E-LOC O S-PER", None, "B-LOC I-LOC E-LOC O S-PER", "bioes"),
        ("B M E S", None, "B I E S", "bioes"),
        ("b-x m-x e-x o", "plain", "b-x m-x e-x o", "plain"),
        ("b i m e o n n", None, "b i m e o n n", "plain"),  # Chinese parts of speech
    ],
)
def test_other_spellings_of_spans(written, given, tags, scheme):
    found = read_tagged([(["a"] * len(tags.split()), written)], TaggedReading(scheme=given))
    assert (" ".join(found[0].tags), detect_scheme(found, given)) == (tags, scheme)


def test_spans_without_prefixes_are_pointed_to_io():
    write("a.txt", "Ann PER\nLee PER\nleft O\n\nIn O\nOslo LOC\n")
    with pytest.warns(UserWarning, match="Set scheme to 'io'"):
        assert read("a.txt") == read("a.txt", scheme="plain")
    with pytest.raises(InputError, match=r"line 1: .* set scheme to 'io'"):
        detect_scheme(read_tagged("a.txt", TaggedReading(scheme="bio")), "bio")
    assert [x for _, x in read("a.txt", scheme="io")] == [["B-PER", "I-PER", "O"], ["O", "B-LOC"]]


@pytest.mark.parametrize("name", ["a.txt", "atis.train.w-intent.iob"])
def test_atis_loses_its_intents(name):
    write(name, "BOS to oslo EOS\t O O B-to atis_flight\nBOS fares EOS\tO O atis_airfare\n")
    with pytest.warns(UserWarning, match="BOS and EOS are left out.*atis_flight"):
        assert read(name) == [(["to", "oslo"], ["O", "B-to"]), (["fares"], ["O"])]


def test_a_first_sentence_is_no_header():
    assert len(read(write("a.txt", "from oslo\tO B-LOC\nto new york\tO B-LOC I-LOC\n"))) == 2


def test_germeval_has_two_columns_of_tags():
    write("a.tsv", columns("{n}\t{word}\t{tag}\tO", above="#\thttp://a.de\t[2009-10-17]\t\n"))
    with pytest.warns(UserWarning, match="Set tag_column to 2 "):
        assert read("a.tsv") == read("a.tsv", tag_column=3)
    assert read("a.tsv", tag_column=2) == PAIRS


def test_columns_that_look_like_words_joined_to_tags():
    assert read(write("a.txt", "a/b N_1\nc/d N_2\n"), format="conll")[0][0] == ["a/b", "c/d"]


def test_addresses_in_raw_text_stay_whole():
    ((tokens, _),) = read([("@ann (a.b@c.org) U.S. #now, www.a.org/b.", [(1, 4, "PER")])])
    assert " ".join(tokens) == "@ ann ( a.b@c.org ) U.S. #now , www.a.org/b ."


def test_conllu_is_read_as_the_conllu_package_reads_it():
    words = [x.filter(id=lambda x: isinstance(x, int)) for x in conllu.parse(CONLLU)]
    for option, key in (None, "upos"), ("deprel", "deprel"), (7, "deprel"):
        expected = [([y["form"] for y in x], [y[key] for y in x]) for x in words]
        assert read(write("a.txt", CONLLU), tag_column=option) == expected
    with pytest.raises(InputError, match=r"line 10: this word has no tag.* set tag_column"):
        read("a.txt", tag_column="XPOS")


def test_columns_are_chosen_by_number():
    write("a.txt", columns("{word} {tag} {n}"))
    assert read("a.txt", tag_column=1) == PAIRS
    assert read("a.txt", token_column=2, tag_column=0)[2] == (["1", "2", "3"], TOKENS[2])


def test_the_sentence_column_of_a_table_does_not_hinder_a_test_file_without_one():
    for name in "other-id.csv", "spaces.txt", "a.jsonl":
        assert read(write(name, FILES[name]), sentence_column="tweet") == PAIRS


def test_words_that_look_like_something_else():
    pairs = [(["words", "10 000", "\xa0", "# #"], ["NNS", "CD", "SP", "#"]), (["#a=b"], ["X"])]
    assert read(write("a.txt", columns("{word}\tword\t{tag}", pairs=pairs))) == pairs
    pairs = [(["#", "{", "a\xa0b"], ["#", "-LCB-", "NN"]), (["#", "="], ["#", "SYM"])]
    assert read(write("a.txt", columns(pairs=pairs))) == pairs


@pytest.mark.parametrize("names", [("seq.in", "seq.out"), ("a.words.txt", "a.tags.txt")])
def test_aligned_files_and_their_folder(names):
    paths = [write(f"data/{x}", lines(y)) for x, y in zip(names, (TOKENS, TAGS), strict=True)]
    write("data/label", "a\nb\nc\n")
    assert read(paths) == read("data") == PAIRS
    with pytest.raises(InputError, match="line 1: the words look like tags"):
        read(paths[::-1])
    write(paths[1], lines([TAGS[0], TAGS[1][1:], TAGS[2]]))
    with pytest.raises(InputError, match=f"{names[0]}, line 2: .* 5 words and 4 tags. Give one"):
        read("data")


def test_a_folder_or_an_archive_of_files():
    write("data/README.md", "Read me")
    write("data/a.conll", columns(pairs=PAIRS[:2]))
    Path("data/b.conll.gz").write_bytes(gzip.compress(columns(pairs=PAIRS[2:]).encode()))
    with zipfile.ZipFile("data.zip", "w") as archive:
        for path in Path("data").iterdir():
            archive.write(path)
    assert read("data") == read("data.zip") == PAIRS
    for name in "splits/train.txt", "splits/test.txt":
        write(name, columns())
    with pytest.raises(InputError, match="look like splits"):
        read("splits")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.txt", "a O\nb\nc O\n", "line 2: this has 1 column, and should have 2"),
        ("a.txt", "a O\n\n#b\nc O\n", "line 3: this has 1 column"),
        ("a.txt", "a O\nNew York B-LOC\nc O\n", "line 2: .* put tabs"),
        ("a.txt", "a\tO\n\tO\nc\tO\n\nd\tO\n", "line 2: this has 1 column"),
        ("a.txt", "a\nb\n\nc\n", "line 1: this has 1 column"),
        ("a.txt", "a B-x\nb I-x\n\n# c = d\nc O\nd Q-x\n", "line 6: the tag 'Q-x'.* set scheme"),
        ("a.txt", "The/DT dog/NN ran/VBD\nA/DT cat/NN sat/VBD\n", "line 1: .* joined to their"),
        ("a.conll", "\nThe_DT dog_NN\nIt_PRP ran_VBD ._.\n", "line 2: .* joined to their"),
        ("a.txt", "to Oslo ?\tO B-LOC flight\n", "line 1: the tag 'flight'"),
        ("a.txt", "a b_per\nb o\n", "line 1: the tag 'b_per'"),
        ("a.txt", "a B-x\nb M-x\nc O\n", "line 2: the tag 'M-x'"),
        ("a.json", '[[["a"], ["O"]]]', 'item 0: .* is no sentence.*"tokens"'),
        ("a.jsonl", '{"text": "a", "spans": [], "answer": "reject"}', "line 1: .* accepted rows"),
        ("a.txt", "\n\n", "holds no sentences"),
        ("seq.in", "a b\n", "no tags. If another file has the tags, give both"),
        ("a.csv", "text,label\nA fine day,good\n", "line 2: .* 3 words and 1 tag"),
        ("a.csv", "sentence_id,word\n1,a\n1,b\n", "has the tags. Set tag_column"),
        ("a.csv", "word,tag\na,O\nb,\n", "line 3: a tag is missing"),
        ("a.csv", "word,tag\na,B-x\nb,I-x\nc,x\n", "line 4: the tag 'x'"),
        ("a.csv", 'word,tag\n",O\na,O\n",O\n', "line 2: this word spans lines"),
        ("a.csv", "tokens,tags\n['a'],['O']\n['b'],['O'\n", "line 3: .* is no whole list"),
        ("a.jsonl", '\n{"tokens": ["a", "b"], "tags": ["O"]}\n', "line 2: .* 2 words and 1 tag"),
        ("a.jsonl", '{"tokens": [["a"]], "tags": ["O"]}', "line 1: .* is no word"),
        ("a.jsonl", '{"text": "a b", "spans": [[0, 3, "X"], [2, 3, "Y"]]}', "line 1: .* overlaps"),
        ("a.jsonl", '{"text": "a b", "spans": [[0, 3]]}', "line 1: .* is no span"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*a quoted cell spans lines")
def test_a_bad_file_is_refused_with_its_line(name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        detect_scheme(read_tagged(write(name, text), TaggedReading()))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([*PAIRS, (["a"], [])], "item 3: the sentence has 1 word and 0 tags"),
        ((TOKENS, TAGS[1:]), "3 inputs and 2 labels"),
        (TOKENS, "Item 0 of the list"),
        (None, "from nothing"),
        (pd.read_csv(io.StringIO(FILES["words.csv"])), "row 4: a word is .*keep_default_na"),
    ],
)
def test_bad_data_in_memory_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


def test_doubtful_sentence_breaks_give_a_warning():
    with pytest.warns(UserWarning, match="one sentence of 201 words"):
        read(write("a.txt", "a O\n" * 201))
    with pytest.warns(UserWarning, match="line 5: the sentence '1' came before"):
        read(write("a.csv", "sentence,word,tag\n1,a,O\n1,b,O\n2,c,O\n1,d,O\n"))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.txt", "Hi, Ann.\n\n# Go  now\n", {1: "Hi, Ann.", 2: "", 3: "# Go  now"}),
        ("a.txt", "Hi Ann\nGo now\n\nSee Oslo", {1: "Hi Ann", 2: "Go now", 3: "", 4: "See Oslo"}),
        ("a.txt", "Ann\nOslo\n", {1: "Ann", 2: "Oslo"}),
        ("a.txt", "Hi\nAnn\n\nGo\n", {1: ["Hi", "Ann"], 4: ["Go"]}),
        ("a.conll", "Hi\nAnn\n", {1: ["Hi", "Ann"]}),
        ("seq.in", "st. louis\n\n", {1: ["st.", "louis"], 2: []}),
        ("a.csv", 'id,text\n1,"Hi, Ann."\n2,Go\n', {2: "Hi, Ann.", 3: "Go"}),
        ("a.csv", "text\nAnn\nOslo\n", {2: "Ann", 3: "Oslo"}),
        ("standard input", '{"tokens": ["Hi", "Ann"]}\n', {1: ["Hi", "Ann"]}),
        ("standard input", '{"text": "Ann"}\n{"text": "Go"}\n', {1: "Ann", 2: "Go"}),
        ("standard input", CONLLU, {4: ["Vamos", "nos", "New York"], 9: ["#", "_"]}),
        ("standard input", "", {}),
    ],
)
def test_raw_text_is_told_from_tokens(name, text, expected):
    found = list(read_untagged(name, io.BytesIO(text.encode()), TaggedReading()))
    assert {x.number: x.sentence for x in found} == expected
    assert [x.place for x in found] == [f"{name}, line {number}" for number in expected]


def test_sentences_to_tag_are_streamed():
    stream = io.BytesIO(b"Hi O\nAnn B-PER\n\n" * 600_000)
    assert next(read_untagged("a", stream, TaggedReading())).sentence == ["Hi", "Ann"]
    assert stream.read(1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("atis/test", (893, 9164, "bio")),
        ("wnut17/wnut17train.conll.gz", (3394, 62_730, "bio")),
        ("wnut17/emerging.test.annotated.gz", (1287, 23_394, "bio")),
        ("ewt/test.conllu.gz", (2077, 25_094, "plain")),
    ],
)
def test_public_data(name, expected, shared_data):
    path = shared_data / "tag" / name
    found = read_tagged(path, TaggedReading())
    assert (len(found), sum(len(x.tokens) for x in found), detect_scheme(found)) == expected
    if ".conllu" in name:
        parsed = conllu.parse(gzip.decompress(path.read_bytes()).decode())
        words = [(y["form"], y["upos"]) for x in parsed for y in x if isinstance(y["id"], int)]
        assert [y for x in found for y in zip(x.tokens, x.tags, strict=True)] == words
