"""The pages of `forecast` and `irregular` in Chromium."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.serving import test_page, test_series
from tests.serving.support import MARKUP
from tests.serving.test_page import (
    PHONE,
    SWIPE,
    Fingers,
    assert_busy,
    expect,
    opened,
    pending,
    press,
)
from tests.serving.test_series import REMEDIES, as_text, sales, visits, with_outlier

browser, forecaster, irregular = test_page.browser, test_series.forecaster, test_series.irregular
pytestmark = [test_page.pytestmark, test_series.pytestmark]


def choose(page, text, name="mine.csv"):
    file = {"name": name, "mimeType": "text/csv", "buffer": text.encode(errors="surrogateescape")}
    page.locator("[type=file]").set_input_files(file)


def titles(page):
    return page.locator("figcaption bdi")


def read_table(page):
    rows = page.locator(".figures").first.locator("tr")
    expect(rows.nth(1)).to_be_visible()
    header, *cells = (row.split("\t") for row in rows.all_inner_texts())
    return pd.DataFrame(cells, columns=header).replace("", np.nan)


def download(page):
    with page.expect_download() as started:
        press(page, "Download CSV")
    return pd.read_csv(started.value.path())


def point_at(page, share, action="hover"):
    plot = page.locator(".plot").first
    getattr(plot, action)(position={"x": share * plot.bounding_box()["width"], "y": 60})
    return plot.get_by_role("tooltip")


def test_a_forecast_is_a_table_a_tooltip_and_a_file(browser, forecaster):
    history = sales(["=1+1", MARKUP])
    expected = forecaster.predictor.forecast(history)
    figures = ["forecast", "low", "high"]
    with opened(browser, forecaster) as page:
        choose(page, as_text(history))
        expect(titles(page)).to_have_text(["=1+1: café", f"{MARKUP}: café"])
        table = read_table(page)
        assert table["date"].tolist() == ["2024-03-02", "2024-03-03"]
        np.testing.assert_allclose(table[figures].astype(float), expected[figures][:2], atol=0.051)
        tip = "date {}90% interval: {} to {}forecast: {}"
        last = table.iloc[-1][["date", "low", "high", "forecast"]]
        expect(point_at(page, 0.99)).to_have_text(tip.format(*last))
        expect(point_at(page, 0.01)).to_have_text("date 2024-02-01history: 20.25")
        saved = download(page)
        assert [*saved] == [*expected] and saved["id"].tolist() == ["'=1+1"] * 2 + [MARKUP] * 2
        np.testing.assert_allclose(saved[figures], expected[figures])
        expect(page.get_by_role("tooltip")).to_have_count(0)


def test_the_options_that_messages_ask_for_are_on_the_page(browser, forecaster):
    with opened(browser, forecaster, **PHONE) as page:
        choose(page, REMEDIES["day_first"][0])
        expect(page.get_by_role("alert")).to_contain_text("day_first")
        names = "time_column id_column time_format timezone day_first decimal header wide"
        expect(page.locator(".options label > span")).to_have_text(
            [*names.split(), "missing_values"]
        )
        page.get_by_label("day_first").select_option("True")
        press(page, "Forecast")
        assert read_table(page)["date"][0] == "2024-02-08"
        choose(page, with_outlier(-9999))
        expect(page.locator(".warning")).to_contain_text("line 3: 'café' is -9999")
        page.get_by_label("missing_values").fill("n/a\n-9999")
        page.get_by_label("Past periods").fill("100")
        press(page, "Forecast")
        expect(page.locator(".warning")).to_have_count(0)
        expect(point_at(page, 0.01, "tap")).to_contain_text("2024-02-01")


def test_a_limit_blames_its_own_box_and_every_series_can_be_reached(browser, forecaster):
    def expect_refusal(label, reason):
        expect(page.get_by_role("alert")).to_have_text(re.compile(f"^{label}: {reason}"))
        expect(page.locator("label:has([aria-invalid]) > span")).to_have_text([label])

    table = as_text(sales([f"shop {x}" for x in range(1, 31)], 5))
    with opened(browser, forecaster) as page:
        page.get_by_label("Periods ahead").fill("")
        choose(page, table)
        expect_refusal("Periods ahead", "Give a whole number from 1 to 10,000")
        page.get_by_label("Periods ahead").fill("4000")
        page.get_by_label("Interval").fill("100")
        press(page, "Forecast")
        expect_refusal("Interval, %", "Give a number from 1 to 99.9")
        page.get_by_label("Interval").fill("80")
        press(page, "Forecast")
        expect_refusal("Periods ahead", "That is 120,000 forecasts.* at most 3,333 periods")
        page.get_by_label("Periods ahead").fill("2")
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("keras_seq.serving.middleware.MAX_BYTES", 1000)
            press(page, "Forecast")
            expect_refusal("History", "This is too long")
        press(page, "Forecast")
        expect(titles(page)).to_have_count(24)
        page.get_by_label("Charts").select_option(label="25 to 30 of 30")
        expect(titles(page)).to_have_text([f"shop {x}: café" for x in range(25, 31)])
        page.get_by_label("Find").fill("Shop 27")
        expect(titles(page)).to_have_text(["shop 27: café"])
        assert download(page)["id"].nunique() == 30


def test_an_old_answer_and_an_old_name_do_not_look_current(browser, forecaster):
    with opened(browser, forecaster) as page:
        answer, name = page.locator(".results > :last-child"), page.get_by_role("status")
        choose(page, as_text(sales("a")), "a.csv")
        expect(titles(page)).to_have_text(["a: café"])
        with pending(page):
            choose(page, as_text(sales("b")), "b.csv")
            expect(name).to_have_text("b.csv")
            expect(answer).to_have_css("opacity", "0.35")
            assert_busy(page)
        expect(titles(page)).to_have_text(["b: café"])
        expect(answer).to_have_css("opacity", "1")
        choose(page, "caf\udce9", "latin.csv")
        expect(name).to_contain_text("latin.csv cannot be used")
        expect(answer).to_have_css("opacity", "0.35")
        choose(page, as_text(sales("b")), "b.csv")
        expect(answer).to_have_css("opacity", "1")
        page.get_by_label("History").fill(as_text(sales("c")))
        expect(name).to_be_empty()
        expect(answer).to_have_css("opacity", "0.35")
        expect(page.get_by_text("The input has changed")).to_be_visible()


def test_a_failed_request_is_tried_again_and_a_search_does_not_scroll(browser, forecaster):
    with opened(browser, forecaster, **PHONE) as page:
        expect(titles(page).first).to_be_visible()
        page.context.set_offline(True)
        choose(page, as_text(sales("abcd")))
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        expect(titles(page).first).to_be_visible()
        page.context.set_offline(False)
        press(page, "Try again")
        expect(titles(page)).to_have_count(4)
        find = page.get_by_label("Find")
        find.evaluate("node => node.scrollIntoView()")
        before = find.bounding_box()
        find.fill("no such series")
        expect(titles(page)).to_have_count(0)
        assert find.bounding_box() == before


def test_a_tap_counts_straight_after_a_swipe_along_a_chart(browser, forecaster):
    with opened(browser, forecaster, **PHONE) as page:
        page.locator(".plot").first.evaluate("node => node.scrollIntoView({block: 'center'})")
        fingers, box = Fingers(page), page.locator(".chart summary").first.bounding_box()
        fingers.draw(*((x, 320) for x, _ in SWIPE))
        fingers.draw((box["x"] + 40, box["y"] + 15))
        expect(page.locator(".figures").first).to_be_hidden()
        top, plot = page.evaluate("scrollY"), page.locator(".plot").first.bounding_box()
        fingers.draw(*((180, plot["y"] + 20 * step) for step in range(1, 6)))
        page.wait_for_function("top => scrollY < top", arg=top)


def test_any_patient_is_chosen_named_and_kept(browser, irregular):
    with opened(browser, irregular, **PHONE) as page:
        choose(page, as_text(visits(range(1, 1003), 1)))
        page.get_by_role("combobox", name="Series").select_option("1002")
        expect(titles(page)).to_have_text(["id 1002: pulse", "id 1002: glycémie"])
        expect(page.locator(".axis")).to_have_text(["day", "day"])
        edited = visits([1, 1002]).assign(weight=80)
        page.get_by_label("Observations").fill(as_text(edited))
        page.get_by_label("Until").fill("soon")
        press(page, "Predict")
        expect(page.get_by_role("alert")).to_contain_text("Until: 'soon' cannot be used. Write it")
        page.get_by_label("Until").fill("5.1")
        press(page, "Predict")
        expect(page.locator(".warning")).to_contain_text("'weight'")
        expect(titles(page).first).to_have_text("id 1002: pulse")

        table, saved = read_table(page).astype(float), download(page).query("variable == 'pulse'")
        assert table["day"].tolist()[:3] == [0.25, 0.4, 0.6] and {*saved["id"]} == {1002}
        assert table["observed"].dropna().tolist() == [60, 61, 62]
        expected = irregular.predictor.predict(visits([1002]), table["day"]).mean[:, 0]
        np.testing.assert_allclose(table["prediction"], expected, atol=0.051)
        np.testing.assert_allclose(saved["mean"], expected, atol=1e-4)
        expect(point_at(page, 0.01, "tap")).to_contain_text("day 0.25observed: 60prediction")

        page.get_by_label("Observations").fill(as_text(visits([7, 8])))
        press(page, "Predict")
        expect(titles(page).first).to_have_text("id 7: pulse")


def test_every_row_can_be_reached(browser, irregular):
    with opened(browser, irregular) as page:
        choose(page, as_text(visits([1], 230)))
        rows, days = page.get_by_role("combobox", name="Rows"), []
        labels = ["131 to 230 of 230", "31 to 130 of 230", "1 to 30 of 230"]
        expect(rows.locator("option")).to_have_text(labels)
        for label in labels[::-1]:
            rows.select_option(label=label)
            page.wait_for_selector("[aria-busy=false]")
            days += read_table(page).dropna()["day"].astype(float).tolist()
        assert days == visits([1], 230)["day"].tolist()
        rows.select_option(label=labels[-1])
        choose(page, as_text(visits([1])))
        expect(rows.locator("option")).to_have_text(["1 to 3 of 3"])
