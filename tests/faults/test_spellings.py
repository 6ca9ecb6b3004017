from pathlib import Path

from keras_seq.tasks.classify.labels import _key
from keras_seq.tasks.recognition.language import _words


def test_a_word_list_may_be_saved_as_a_table():
    Path("words.csv").write_text("cat,dog;owl\n1,000|fox,\n")
    assert _words("words.csv", "utf-8") == ["1,000", "cat", "dog", "fox", "owl"]


def test_a_label_is_one_class_in_either_unicode_form():
    assert _key("Caf\u00e9") == _key("cafe\u0301") != _key("cafe")
