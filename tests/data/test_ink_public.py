"""The readers on public data, against counts that were taken without them."""

import numpy as np
import pytest

from keras_seq import InputError
from keras_seq.data.ink import InkReading, load_inks, read_ink


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "options", "inks", "labels", "writers"),
    [
        ("pendigits/pendigits-orig.tes.gz", {}, 3498, 10, 14),
        ("ujipenchars-v1.tar.gz", {"y_up": False}, 1364, 62, 0),
        ("formats/unipen", {}, 121, 121, 1),
        ("formats/iam-ondb-sample.tar.gz", {"files": "lineStrokes"}, 57, 57, 0),
        ("formats/inkml-crohme", {}, 7, 7, 6),
        ("formats/quickdraw", {}, 100, 4, 0),
    ],
)
def test_counts(shared_data, name, options, inks, labels, writers):
    loaded = load_inks(shared_data / "ink" / name, InkReading(**options))
    assert (len(loaded.records), loaded.left_out) == (inks, [])
    assert len({ink.label for ink in loaded.records} - {None}) == labels
    assert len({ink.writer for ink in loaded.records} - {None}) == writers
    if "quickdraw" not in name:  # upright writing is pulled downward
        assert np.mean([x[-1, 1] < x[0, 1] for ink in loaded.records for x in ink.strokes]) < 0.3


def test_office_ink_fits_the_box_that_office_drew_round_it(shared_data):
    inks = list(read_ink(shared_data / "ink/formats/inkml-office"))
    assert [len(ink.strokes) for ink in inks] == [1, 13, 7, 116, 6, 1]
    # The file states unequal resolutions for X and Y. Office does not apply them.
    size = np.ptp(np.concatenate(inks[1].strokes), axis=0)
    np.testing.assert_allclose(size, [14386 - 971, 8814 - 1491], rtol=0.02)


def test_sets_that_need_the_users_word(shared_data):
    with pytest.warns(UserWarning, match="upside down"):
        list(read_ink(shared_data / "ink/ujipenchars-v1.tar.gz"))
    with pytest.raises(InputError, match="pickled"):
        list(read_ink(shared_data / "ink/formats/sketch-rnn"))
