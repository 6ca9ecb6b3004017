from pathlib import Path

from keras_seq.tasks.base.classes import normalize_label
from keras_seq.tasks.recognition.language import read_words


def test_a_word_list_may_be_saved_as_a_table():
    Path("words.csv").write_text("cat,dog;owl\n1,000|fox,\n")
    assert read_words("words.csv", "utf-8") == ["1,000", "cat", "dog", "fox", "owl"]


def test_a_label_is_one_class_in_either_unicode_form():
    assert normalize_label("Caf\u00e9") == normalize_label("cafe\u0301") != normalize_label("cafe")
