"""The routes of `forecast` and `irregular`, over the stored runs."""

import io
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from keras_seq.tasks.base.view import Response, View
from keras_seq.tasks.series.view import TableRequest
from tests.contract import stored
from tests.serving.support import serving, serving_view

pytestmark = pytest.mark.usefixtures("recwarn")  # the server also shows its warnings


def sales(ids=None, days=30):
    dates = pd.date_range("2024-02-01", periods=days).strftime("%Y-%m-%d")
    table = pd.DataFrame({"date": dates, "offer": 0, "café": 20.25 + np.arange(days) % 7})
    return table if ids is None else pd.concat(table.assign(id=x) for x in ids)


def visits(ids, rows=3):
    table = pd.DataFrame({"day": np.arange(rows) + 0.25, "pulse": 60 + np.arange(rows) % 20})
    return pd.DataFrame({"id": ids}).merge(table.assign(glycémie=5.5), how="cross")


def as_text(table, **options):
    return table.to_csv(index=False, **options)


def with_outlier(value, days=100):
    table = sales(days=days)
    table.loc[1, "café"] = value
    return as_text(table)


@pytest.fixture(scope="module")
def forecaster():
    with serving("forecast", stored.opened("forecast")) as client:
        yield client


@pytest.fixture(scope="module")
def irregular():
    with serving("irregular", stored.opened("irregular")) as client:
        yield client


def test_each_reply_has_its_own_warnings_however_often_they_come(forecaster):
    def ask(value):
        return forecaster.post("forecast", table=with_outlier(value)).json()["warnings"]

    values = [-9999, 21, -8888, -9999, 22, -7777] * 2
    with ThreadPoolExecutor(6) as pool:
        for value, found in zip(values, pool.map(ask, values), strict=True):
            assert len(found) == (value < 0) and all(f"is {value}," in x for x in found)


def test_a_warning_of_another_thread_is_not_in_the_reply():
    class Noisy(View):
        def routes(self):
            return {self.check: TableRequest(table="warm-up")}

        def check(self, request: TableRequest) -> Response:
            other = threading.Thread(target=warnings.warn, args=["of another thread"])
            other.start()
            other.join()
            warnings.warn(request.table, stacklevel=1)
            return Response()

    with pytest.warns() as shown, serving_view("noisy", Noisy(None), "a run") as client:
        assert client.post("check", table="own").json() == {"warnings": ["own"]}
    assert [str(x.message) for x in shown[-2:]] == ["of another thread", "own"]


_WEEK = sales(days=7)
_DATES = pd.to_datetime(_WEEK["date"])
REMEDIES = {
    "day_first": (as_text(_WEEK.assign(date=_DATES.dt.strftime("%d/%m/%Y"))), True),
    "time_format": (as_text(_WEEK.assign(date=_DATES.dt.strftime("%Y/%d/%m x"))), "%Y/%d/%m x"),
    "id_column": (as_text(sales("ab", 7).rename(columns={"id": "k"})), "k"),
    "time_column": (as_text(_WEEK.assign(due=_WEEK["date"], date="2024-01-01")), "due"),
    "missing_values": (as_text(_WEEK).replace("0,20.25", "shut,20.25"), ["shut"]),
}


@pytest.mark.parametrize("option", REMEDIES)
def test_the_option_that_a_message_asks_for_can_be_given(forecaster, option):
    table, value = REMEDIES[option]
    assert option in forecaster.post("forecast", table=table).json()["detail"]
    answer = forecaster.post("forecast", table=table, history=7, **{option: value}).json()
    last = answer["series"][-1]
    assert last["times"] == ["2024-02-08", "2024-02-09"]
    assert last["targets"][0]["history"] == _WEEK["café"].tolist()


def test_the_other_options_reach_the_reader(forecaster, irregular):
    def observed(table, **options):
        return irregular.post("draw", table=table, **options).json()["curves"][0]["observed"]

    table = "day;pulse;glycémie\n1;70,125;5\n"
    assert [observed(table, decimal=x) for x in ",."] == [[70.125], [70125]]
    for option in {"header": False}, {"wide": True}, {"time_column": []}:
        assert irregular.post("draw", table=as_text(visits([1, 2])), **option).status == 422
    table = as_text(_WEEK.assign(date=_WEEK["date"] + " 09:00"))
    answer = forecaster.post("forecast", table=table, timezone="Europe/Paris").json()
    assert answer["series"][0]["times"][0] == "2024-02-08 09:00:00+01:00"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"horizon": 10_001}, "horizon: Give a number of at most 10,000."),
        ({"coverage": 1}, "coverage: Give a number below 1."),
        ({"id_column": 1.5}, "id_column: Give a text."),
        ({"sheet": 1}, "sheet: There is no such field."),
        ({"timezone": "dateutil/zone.txt"}, "timezone: Give a name such as"),
    ],
)
def test_limits_are_in_plain_words(forecaster, fields, reason):
    assert forecaster.post("forecast", table="", **fields).json()["detail"].startswith(reason)


def test_predictions_come_as_csv_with_their_warnings(irregular):
    table = visits(["=a"]).assign(weight=80)
    answer = irregular.post("predict", table=as_text(table), times=[4], csv=True).json()
    expected = pd.DataFrame(answer["rows"]).assign(id="'=a")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(answer["csv"])), expected)
    assert len(answer["warnings"]) == 1 and "'weight'" in answer["warnings"][0]


@pytest.mark.parametrize("until", [-1e308, 0.25, 0.25 + 1e-16, 1.3, 1e308])
def test_a_drawing_ends_at_any_time(irregular, until):
    answer = irregular.post("draw", table=as_text(visits([1])), until=until).json()
    assert answer["times"][-1] == answer["figures"]["times"][-1] == until
    assert answer["observed_times"] == [x for x in (0.25, 1.25, 2.25) if x <= until]
