"""The pages in Chromium, under input that the browser takes for a user's own."""

import shutil
import threading
import time
from contextlib import contextmanager

import numpy as np
import pytest

import keras_seq
from tests.contract import stored
from tests.data.audio_support import SOUND, encoded
from tests.serving.conftest import STAND_INS
from tests.serving.support import MARKUP, Reading, Recogniser, serving, wait_for
from tests.support import ROOT

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on PATH")

DIGITS = ROOT / "saved_models/digits"
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
HOOK = [(0.2, 0.2), (0.5, 0.2), (0.8, 0.2), (0.6, 0.5), (0.4, 0.9)]  # in parts of the pad's size


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    """Its microphone hears a short silence, a tone of 440 Hz, and then silence for ever."""
    heard, tone = tmp_path_factory.mktemp("microphone") / "tone.wav", np.arange(14_400) / 48_000
    heard.write_bytes(encoded(np.pad(0.4 * np.sin(2 * np.pi * 440 * tone), (28_800, 4800)), 48_000))
    flags = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={heard}%noloop",
    ]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", *flags])


@contextmanager
def opened(browser, client, path="", **device):
    """A page that must throw nothing, load only from its server, and make no text into markup."""
    with browser.new_context(**device) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(10_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda x: "Content Security" in x.text and faults.append(x.text))
        page.on("request", lambda x: x.url.startswith(client.url) or faults.append(x.url))
        page.goto(client.url + path)
        page.wait_for_selector(".card")
        yield page
        assert not faults and page.locator("img").count() == 1  # the logo
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


class Hand:
    def __init__(self, page, kind):
        self._input, self._kind = page.context.new_cdp_session(page), kind
        self._pad = page.locator(".pad").bounding_box()

    def draw(self, points, button="left"):
        self.act("down", points[0], button)
        for point in points[1:]:
            self.act("move", point, button)
        self.act("up", points[-1], button)

    def act(self, action, point, button="left"):
        pad = self._pad
        place = {"x": pad["x"] + point[0] * pad["width"], "y": pad["y"] + point[1] * pad["height"]}
        if self._kind == "touch":
            kind = {"down": "Start", "move": "Move", "up": "End", "cancel": "Cancel"}[action]
            touches = [place] if action in ("down", "move") else []
            self._input.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": touches}
            )
        else:
            kind = {"down": "Pressed", "move": "Moved", "up": "Released"}[action]
            event = {"type": f"mouse{kind}", "button": button, "pointerType": self._kind}
            self._input.send("Input.dispatchMouseEvent", event | place | {"force": 0.5})


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def ask(page, task, word):
    """Makes any task's page send a request."""
    if task == "handwriting":
        Hand(page, "mouse").draw(HOOK)
    elif task == "speech":
        file = {"name": f"{word}.wav", "mimeType": "", "buffer": encoded()}
        page.locator("input").set_input_files(file)
    else:
        page.locator("textarea, [type=search]").fill(word)
        page.evaluate("document.querySelector('form')?.requestSubmit()")


@contextmanager
def pending(page):
    """Holds back the page's requests until the end."""
    page.evaluate("""() => {
        const send = fetch, released = new Promise((release) => (window.release = release));
        window.fetch = (...request) => released.then(() => send(...request));
    }""")
    yield
    page.evaluate("release()")


def assert_busy(page):
    bar = "node => getComputedStyle(node, '::before').height"
    assert page.locator("[aria-busy=true]").first.evaluate(bar) == "3px"


@pytest.mark.parametrize("kind", ["mouse", "touch", "pen"])
def test_writing_undoing_and_clearing(browser, served, kind):
    client = served("handwriting")
    with opened(browser, client, **({} if kind == "mouse" else PHONE)) as page:
        page.evaluate("addEventListener('pointerdown', (event) => window.kind = event.pointerType)")
        hand, best = Hand(page, kind), page.locator(".headline")
        hand.draw(HOOK)
        expect(best).to_have_text("1")
        assert page.evaluate("window.kind") == kind and page.evaluate("scrollY") == 0
        hand.draw([(0.5, 0.5)])
        expect(best).to_have_text("2")
        hook, dot = client.predictor.inks[-1]
        np.testing.assert_allclose(hook + dot, np.multiply([*HOOK, (0.5, 0.5)], (400, 320)), atol=2)
        expect(page.locator(".ranking li")).to_have_text(["275.0%", f"{MARKUP}25.0%"])
        expect(page.locator("h1")).to_have_text(MARKUP)
        press(page, "Clear")
        expect(page.locator(".headline, .pad path")).to_have_count(0)
        press(page, "Undo")
        page.keyboard.press("Control+z")
        expect(best).to_have_text("1")
        expect(page.locator(".pad path")).to_have_count(1)


@pytest.mark.skipif(not DIGITS.is_dir(), reason="saved_models/digits is absent")
def test_the_recogniser_that_comes_with_the_clone_reads_what_is_drawn(browser):
    turn = np.linspace(0, 4.2, 10)
    three = [(0.5 + 0.15 * np.sin(x), 0.33 - 0.15 * np.cos(x)) for x in turn - 1]
    three += [(0.5 + 0.18 * np.sin(x), 0.66 - 0.18 * np.cos(x)) for x in turn]
    with serving("handwriting", keras_seq.load(DIGITS)) as client, opened(browser, client) as page:
        Hand(page, "mouse").draw(three)
        expect(page.locator(".headline")).to_have_text("3")


def test_what_is_not_writing_and_answers_that_come_too_late(browser):
    model = Recogniser("text")
    with serving("handwriting", model) as client, opened(browser, client, has_touch=True) as page:
        mouse, finger, pen = (Hand(page, kind) for kind in ("mouse", "touch", "pen"))
        mouse.draw(HOOK, button="right")
        finger.act("down", HOOK[0])
        finger.act("cancel", HOOK[0])
        finger.act("down", (0.9, 0.9))  # the palm
        pen.draw([*HOOK, (0.4, 1.3)])  # it ends off the pad
        finger.act("up", (0.9, 0.9))
        expect(page.locator(".headline")).to_have_text("1")
        assert [list(map(len, ink)) for ink in model.inks[1:]] == [[len(HOOK) + 1]]

        model.free.clear()
        pen.draw(HOOK)
        wait_for(lambda: len(model.inks) == 3)
        press(page, "Clear")
        model.free.set()
        client.post("read", strokes=[[[0, 0]]])  # its turn comes after the page's
        expect(page.locator(".results")).to_have_text("The readings appear as you write.")


class Fingers:
    """Touches that stay down until they are lifted, each at a place in pixels."""

    def __init__(self, page):
        self._input, self._down = page.context.new_cdp_session(page), {}
        self._clock = time.time()

    def put(self, finger, x, y):
        kind = "touchMove" if finger in self._down else "touchStart"
        self._down[finger] = {"id": finger, "x": x, "y": y}
        self._send(kind, [*self._down.values()])

    def lift(self, finger):
        self._send("touchEnd", [self._down.pop(finger)])

    def draw(self, *points):
        for point in points:
            self.put(9, *point)
        self.lift(9)

    def tap(self, control):
        box = control.bounding_box()
        self.draw((box["x"] + box["width"] / 2, box["y"] + box["height"] / 2))

    def _send(self, kind, touches):
        self._clock += 0.008  # a quick hand, however slow the machine
        event = {"type": kind, "touchPoints": touches, "timestamp": self._clock}
        self._input.send("Input.dispatchTouchEvent", event)


SWIPE = [(60 + 30 * step, 200) for step in range(8)]  # across a phone's pad


@pytest.mark.parametrize("name", ["Undo", pytest.param("Clear", marks=pytest.mark.slow)])
def test_a_tap_counts_straight_after_a_quick_stroke(browser, served, name):
    with opened(browser, served("handwriting"), **PHONE) as page:
        fingers, box = Fingers(page), page.get_by_role("button", name=name).bounding_box()
        fingers.draw(*SWIPE)
        fingers.draw((box["x"] + 20, box["y"] + 20))
        expect(page.locator(".pad path")).to_have_count(0)


def test_clearing_keeps_the_scroll_position_and_the_focus(browser, served):
    with opened(browser, served("handwriting"), **PHONE) as page:
        fingers, clear = Fingers(page), page.get_by_role("button", name="Clear")
        Hand(page, "mouse").draw(HOOK)
        expect(page.locator(".headline")).to_have_text("1")
        page.evaluate("scrollTo(0, 10_000)")
        before = clear.bounding_box()
        fingers.tap(clear)
        expect(page.locator(".hint")).to_be_visible()
        assert clear.bounding_box() == before
        expect(clear).to_be_focused()


def test_a_resting_finger_neither_writes_nor_blocks(browser, served):
    client = served("handwriting")
    with opened(browser, client, **PHONE) as page:
        fingers, best = Fingers(page), page.locator(".headline")
        fingers.put(1, 300, 330)
        fingers.put(1, 290, 325)  # it settles
        fingers.draw(*SWIPE)
        expect(best).to_have_text("1")
        fingers.draw((100, 150))
        fingers.draw(*SWIPE)
        expect(best).to_have_text("3")
        fingers.tap(page.get_by_role("button", name="Undo"))
        expect(best).to_have_text("2")
        fingers.lift(1)

        fingers.put(1, 60, 250)
        fingers.put(2, 300, 330)  # this one lands after the writer, and leaves before it
        fingers.put(1, 160, 250)
        fingers.lift(2)
        fingers.lift(1)
        expect(best).to_have_text("3")
        assert list(map(len, client.predictor.inks[-1])) == [len(SWIPE), 1, 2]
        expect(page.locator(".pad path")).to_have_count(3)

        fingers.put(1, 300, 500)  # off the pad
        fingers.draw(*SWIPE)
        expect(best).to_have_text("4")
        assert len(client.predictor.inks[-1][-1]) == len(SWIPE)


def test_a_tap_that_slips_is_sent_as_a_dot(browser, served):
    client = served("handwriting")
    with opened(browser, client, **PHONE) as page:
        hand, pixel = Hand(page, "touch"), 1 / page.locator(".pad").bounding_box()["height"]
        for slip in 1, 6, 12:
            hand.draw([(0.5, 0.5), (0.5, 0.5 + slip * pixel)])
        expect(page.locator(".headline")).to_have_text("3")
        assert list(map(len, client.predictor.inks[-1])) == [1, 1, 2]


def test_ctrl_z_takes_back_one_stroke_on_any_keyboard(browser, served):
    def press_z(key, modifiers=2):  # 2 is Ctrl, and 8 is Shift
        event = {"type": "rawKeyDown", "key": key, "code": "KeyZ", "modifiers": modifiers}
        page.context.new_cdp_session(page).send("Input.dispatchKeyEvent", event)

    with opened(browser, served("handwriting")) as page:
        hand, strokes = Hand(page, "mouse"), page.locator(".pad path")
        for _ in range(3):
            hand.draw(HOOK[:2])
        hand.act("down", HOOK[0])
        hand.act("move", HOOK[1])
        press_z("z")
        hand.act("up", HOOK[1])
        expect(strokes).to_have_count(3)
        press_z("Z", modifiers=2 + 8)
        press_z("Z")  # Caps Lock
        expect(strokes).to_have_count(2)
        press_z("я")
        expect(strokes).to_have_count(1)


@pytest.mark.parametrize("task", ["handwriting", pytest.param("speech", marks=pytest.mark.slow)])
def test_a_symbol_under_one_half_is_not_sure(browser, served, monkeypatch, task):
    client, readings = served(task), []
    monkeypatch.setattr(client.predictor, "readings", lambda records, n: [readings])
    with opened(browser, client) as page:
        for probability, headline, chosen in (0.49, "not sure", 0), (0.5, "7", 1):
            readings[:] = [Reading("7", probability), Reading("1", 0.01)]
            ask(page, task, "clip")
            expect(page.locator(".headline")).to_have_text(headline)
            expect(page.locator(".ranking .figure")).to_have_text([f"{probability:.1%}", "1.0%"])
            expect(page.locator(".chosen")).to_have_count(chosen)


@pytest.mark.slow
def test_a_text_is_shown_at_any_probability(browser, monkeypatch):
    model = Recogniser("text")
    monkeypatch.setattr(model, "readings", lambda inks, n: [[Reading("a long line", 0.1)]])
    with serving("handwriting", model) as client, opened(browser, client) as page:
        ask(page, "handwriting", "")
        expect(page.locator(".headline")).to_have_text("a long line")


def test_playback_stops_on_request_and_for_another_file(browser, served):
    def choose(name, seconds):
        sound = encoded(np.zeros(int(8000 * seconds)), 8000)
        page.locator("input").set_input_files({"name": name, "mimeType": "", "buffer": sound})
        expect(page.get_by_role("status")).to_have_text(f"{name}, {seconds:.1f} s")

    with opened(browser, served("speech")) as page:
        page.evaluate("""() => {
            const { prototype } = AudioBufferSourceNode, { start } = prototype;
            window.playing = 0;
            prototype.start = function () {
                playing++;
                this.addEventListener("ended", () => playing--);
                start.call(this);
            };
        }""")
        choose("long.wav", 60)
        for interrupt in lambda: press(page, "Stop"), lambda: choose("short.wav", 0.1):
            press(page, "Play")
            assert page.evaluate("playing") == 1
            interrupt()
            page.wait_for_function("() => playing === 0")
        press(page, "Play")
        page.wait_for_function("() => playing === 0")
        expect(page.get_by_role("button", name="Play")).to_be_enabled()


def test_the_seed_is_shown_and_repeats_the_text(browser):
    def write():
        press(page, "Write")
        page.wait_for_selector(".results[aria-busy=false]")
        return page.locator(".prose").text_content(), int(page.locator(".results b").inner_text())

    model = stored.opened("charlm")
    with serving("charlm", model) as client, opened(browser, client) as page:
        page.get_by_label("Characters").fill("100")
        text, seed = write()
        assert text == model.generate("", 100, seed=seed)
        press(page, "Use this seed")
        assert write() == (text, seed)
        for given in 0, 2**53 - 1:
            page.get_by_label("Seed").fill(str(given))
            assert write() == (model.generate("", 100, seed=given), given)
        page.get_by_label("Seed").fill("")
        assert len({write()[1], write()[1], seed}) > 1


def test_new_text_is_in_sight_after_a_long_prime(browser, served):
    with opened(browser, served("charlm"), **PHONE) as page:
        page.get_by_label("Prime").fill("a line\n" * 300)
        page.get_by_label("Characters").fill("70")
        press(page, "Write")
        page.wait_for_selector(".results[aria-busy=false] .prose")
        assert page.locator(".prose").evaluate("""(prose) => {
            const range = new Range();
            range.selectNode(prose.lastChild);
            const { left, bottom } = range.getBoundingClientRect();
            return document.elementFromPoint(left + 2, bottom - 5) === prose;
        }""")


def test_a_broken_stream_keeps_its_text_and_is_tried_again_with_its_seed(
    browser, served, monkeypatch
):
    client, seeds, shown = served("charlm"), set(), threading.Event()
    generate = client.predictor.generate

    def fail_once(prime, length, seed, **_):
        seeds.add(seed)
        if length > 64 and not shown.is_set():
            shown.wait(10)
            raise RuntimeError("out of memory")
        return generate(prime, length)

    monkeypatch.setattr(client.predictor, "generate", fail_once)
    with opened(browser, client) as page:
        prose = page.locator(".prose")
        page.get_by_label("Characters").fill("100")
        press(page, "Write")
        expect(prose).to_have_text(generate("", 64))
        shown.set()
        expect(page.get_by_role("alert")).to_contain_text("The connection broke")
        expect(prose).to_have_text(generate("", 64))
        expect(prose).to_have_css("opacity", "1")
        press(page, "Try again")
        expect(prose).to_have_text(generate("", 100))
        assert len(seeds) == 1


def each_task(first):
    """`first` runs every time, and the others with the slow tests."""
    tasks = [pytest.param(x, marks=[] if x == first else pytest.mark.slow) for x in STAND_INS]
    return pytest.mark.parametrize("task", tasks)


@each_task("translate")
def test_a_failed_request_keeps_the_old_answer_and_can_be_tried_again(browser, served, task):
    with opened(browser, served(task)) as page:
        results = page.locator(".results")
        answer = results.locator("> :not(.hint, .failure)").first
        ask(page, task, "frog")
        expect(answer).to_have_css("opacity", "1")
        page.route("**/api/*", lambda route: route.fulfill(status=502))
        ask(page, task, "toad")
        expect(page.get_by_role("alert")).to_contain_text(["status 502"] * results.count())
        if task != "speech":  # which drops the readings of another file
            expect(answer).to_have_css("opacity", "0.35")
        page.unroute("**/api/*")
        page.get_by_role("button", name="Try again").first.press("Enter")
        expect(page.locator(".failure, .outdated")).to_have_count(0)
        expect(answer).to_have_css("opacity", "1")
        expect(results.first).to_be_focused()


def test_text_streams_and_stops(browser, served):
    client = served("charlm")
    with opened(browser, client, **PHONE) as page:
        prose, stop = page.locator(".prose"), page.get_by_role("button", name="Stop")
        page.get_by_label("Prime").fill(MARKUP)
        page.get_by_label("Characters").fill("10000")
        press(page, "Write")
        expect(prose).to_contain_text("🦊")
        stop.click()
        expect(stop).to_be_disabled()
        expect(stop).to_be_focused()
        assert len(prose.text_content()) < 10_000
        page.get_by_label("Characters").fill("70")
        page.get_by_label("Prime").press("Control+Enter")
        page.wait_for_selector(".results[aria-busy=false]")
        assert prose.text_content() == MARKUP + client.predictor.generate("", 70)


def test_classes_follow_the_typing(browser, served):
    with opened(browser, served("classify"), **PHONE) as page:
        text = page.get_by_label("Text")
        text.press_sequentially("brief")
        expect(page.locator(".ranking .label")).to_have_text(["short", MARKUP, "7"])
        text.press_sequentially(" no more")
        expect(page.locator(".headline, .chosen .label")).to_have_text([MARKUP, MARKUP])


def test_walking_among_words(browser, served):
    with opened(browser, served("glove"), **PHONE) as page:
        word = page.get_by_label("One of 4 words")
        word.fill("<b>" + "w" * 200)
        word.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("'<b>www")
        press(page, "frog")
        expect(page.locator(".ranking .label")).to_have_text(["toad", MARKUP, "ёж"])
        page.locator(".ranking").get_by_text(MARKUP).click()
        expect(word).to_have_value(MARKUP)
        expect(page.locator(".ranking .label")).to_have_text(["toad", "frog", "ёж"])
        expect(page.locator(".results")).to_be_focused()
        word.fill("toad")
        expect(page.locator("h3")).to_have_text(f"Nearest to “{MARKUP}”")
        page.context.set_offline(True)
        press(page, "Look up")
        expect(page.get_by_role("alert")).to_contain_text("does not answer")


def test_lines_are_translated_and_the_map_follows_the_caret(browser, served):
    client = served("translate")
    with opened(browser, client, **PHONE) as page:
        text, rows = page.get_by_label("Text"), page.locator(".heat tbody th")
        cue = page.get_by_text("Scroll sideways")
        expect(page.get_by_label("Beam")).to_have_attribute("placeholder", "5")
        page.get_by_label("Beam").fill("3")
        text.fill(f"one two\n\n{MARKUP}" + " long" * 20)
        expect(page.locator(".lines p")).to_contain_text(["two one", "", "src=x <img"])
        expect(rows).to_have_count(23)
        expect(cue).to_be_visible()
        assert client.predictor.search["beam"] == 3
        text.press("Control+Home")
        expect(rows).to_have_text(["two", "one"])
        expect(page.locator(".heat tbody td").nth(1)).to_have_attribute(
            "title", "▁two ← ▁two: 100.0%"
        )
        expect(cue).to_be_hidden()
        marked = page.locator(".lines li:has([aria-pressed=true]) p")
        expect(marked).to_have_text("two one")
        expect(page.locator("h3")).to_have_text("Line 1: one two")
        page.locator(".lines p").last.tap()
        expect(page.locator("h3")).to_contain_text(f"Line 3: {MARKUP}")
        expect(marked).to_contain_text("src=x <img")
        expect(rows).to_have_count(23)
        page.get_by_role("button", name="Map of line 1").press("Enter")
        expect(rows).to_have_text(["two", "one"])
        text.fill("one\n" + "a" * 2001)
        expect(page.get_by_role("alert")).to_contain_text("Line 2 is past the limit of 2,000")
        text.fill("")
        expect(page.locator(".heat, .lines")).to_have_count(0)


@each_task("classify")
def test_an_old_answer_does_not_look_current_while_a_new_one_is_pending(browser, served, task):
    with opened(browser, served(task)) as page:
        answer = page.locator(".results > :not(.hint)").first
        ask(page, task, "frog")
        expect(answer).to_have_css("opacity", "1")
        with pending(page):
            ask(page, task, "toad")
            assert_busy(page)
            if task == "speech":
                expect(page.get_by_role("status")).to_contain_text("toad.wav")
                expect(answer).to_have_count(0)
            else:
                expect(answer).to_have_css("opacity", "0.35")
        expect(answer).to_have_css("opacity", "1")


def test_a_recording_arrives_as_the_sound_that_was_made(browser, served):
    client = served("speech")
    with opened(browser, client, permissions=["microphone"], **PHONE) as page:
        page.get_by_role("button", name="Record").press("Enter")
        expect(page.get_by_role("status")).to_have_text("Listening")
        expect(page.locator(":focus")).to_have_text("Stop")
        page.wait_for_timeout(1800)
        page.context.set_offline(True)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
        expect(page.locator(":focus")).to_have_text("Record")
        page.context.set_offline(False)
        press(page, "Try again")  # it sends the same recording
        expect(page.locator(".ranking .label")).to_have_text(["16000", MARKUP])
        press(page, "Play")
    clip = client.predictor.clips[-1]
    pitch = np.abs(np.fft.rfft(clip.samples)).argmax() / clip.seconds
    assert pitch == pytest.approx(440, abs=10) and clip.seconds < 0.9  # the silence is cut
    assert np.percentile(np.abs(clip.samples), 95) == pytest.approx(0.4, abs=0.05)


def test_audio_files_and_a_refused_microphone(browser, served):
    client = served("speech")
    with opened(browser, client) as page:

        def choose(name, content):
            page.locator("input").set_input_files({"name": name, "mimeType": "", "buffer": content})

        choose(f"{MARKUP}.flac", encoded(rate=22_050, format="FLAC"))
        expect(page.locator(".headline")).to_have_text("22050")
        np.testing.assert_allclose(client.predictor.clips[-1].samples, SOUND)
        choose("large.wav", encoded(np.tile([0.5, 0.1], (480_000, 1)), 48_000, subtype="FLOAT"))
        expect(page.locator(".headline")).to_have_text("16000")
        samples = client.predictor.clips[-1].samples
        assert len(samples) == 160_000 and np.median(samples) == pytest.approx(0.3, abs=0.001)
        for name, words in ("a.wav", "cannot be read as audio"), ("a.mp3", "holds no sound"):
            choose(name, b"no sound")
            expect(page.get_by_role("alert")).to_contain_text(words)
        page.context.grant_permissions([])
        press(page, "Record")
        expect(page.get_by_role("alert")).to_contain_text("The microphone cannot be used")
        expect(page.get_by_role("button", name="Record")).to_be_enabled()


def test_the_api_page_describes_and_tries_each_route(browser, served):
    with opened(browser, served("charlm"), "docs", **PHONE) as page:
        routes = ["POST /api/generate", "POST /api/stream", "GET /api/run", "GET /health"]
        expect(page.locator("h2")).to_have_text(routes)
        expect(page.locator("dd").first).to_contain_text("at most 10,000")
        for send in page.get_by_role("button", name="Send").all():
            send.click()
        expect(page.locator(".answer")).to_contain_text(["200 OK"] * len(routes))
        page.context.set_offline(True)
        press(page, "Send")
        expect(page.get_by_role("alert")).to_contain_text("does not answer")
