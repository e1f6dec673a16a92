"""The report in Chromium and in Firefox."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from selenium.webdriver import Keys

from export.spots import FPS, HEIGHT, WIDTH, dots, spot
from salzoo.analysis.residuals import hardest_moments

from .browsers import DESKTOP, PHONE, PHONE_SIDEWAYS, started
from .hostile import MAPS, STUDY, VIDEOS

pytestmark = pytest.mark.slow

BROWSERS = ["chromium", "firefox"]
NAMES = sorted(VIDEOS)


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    with started(request.param) as page:
        yield page


@pytest.fixture
def page(browser, site):
    """The report, which must cause no error or dialog, and ask for nothing from a network."""
    browser.faults.clear()
    browser.open(site.index, DESKTOP)
    yield browser
    assert not browser.faults
    fetched = browser.value("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert [url for url in fetched if not url.startswith(("file:", "data:"))] == []


def picture(element):
    """The element as it looks on the screen."""
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(element.screenshot_as_base64))).convert("RGB")).astype(int)


def wait_for_frame(page, frame):
    page.wait(f"it.value.includes('frame {frame} ')", page.one(".status"))
    page.wait("it.readyState >= 2 && !it.seeking", page.one(".player video"))


def go_to(page, video, frame):
    page.point(page.all(".timeline")[video], (frame + 0.3) / 20, 0.5, click=True)
    wait_for_frame(page, frame)


def test_the_table_sorts(page, site):
    def by(metric):
        return [result.model for result in sorted(site.results, key=lambda result: result.scores[metric].value)]

    assert page.texts(".board tbody th") == by("ig")[::-1]
    for name, order in (("IGE", by("ige")[::-1]), ("IGE", by("ige")), ("KLD", by("kld")), ("Model", sorted(by("ig")))):
        next(button for button in page.all(".board button") if button.text.startswith(name)).click()
        assert page.texts(".board tbody th") == order


def test_a_timeline_shows_the_chosen_density_over_the_video_with_its_values(page, site):
    def coloured():
        """Where the stage is much redder than it is blue, in the video's pixels; and its gaze."""
        stage = picture(page.one(".stage"))
        scale, middle = HEIGHT / stage.shape[0], np.array(stage.shape[1::-1]) / 2
        places = np.argwhere(stage[..., 0] - stage[..., 2] > 30)[:, ::-1], dots(stage)
        return [(own.mean(0) - middle) * scale + (WIDTH / 2, HEIGHT / 2) if len(own) > 20 else None for own in places]

    go_to(page, 2, 14)
    seed, scores = VIDEOS.index(NAMES[2]), site.results[0].per_frame().set_index(["video", "frame"]).loc[NAMES[2], 14]
    assert page.value("it.currentTime", page.one(".player video")) == pytest.approx(14.5 / FPS, abs=0.01)
    assert page.texts(".player h3") == [NAMES[2]]
    density, gaze = coloured()
    assert density == pytest.approx(spot(14, seed), abs=3) and gaze == pytest.approx(spot(14, seed), abs=4)
    values = [float(text.replace("−", "-")) for text in page.texts(".key output")]
    assert (values[0], values[-1]) == pytest.approx((scores.ig, scores.gold - scores.centerbias), abs=0.011)

    (x, y), stage = spot(14, seed), page.one(".stage")
    page.point(stage, 0.5 + (x - WIDTH / 2) / HEIGHT * stage.rect["height"] / stage.rect["width"], y / HEIGHT)
    peak = np.exp(4) / (np.exp(4) * 256 + np.exp(4 * 40 / 255) * (WIDTH * HEIGHT - 256)) * WIDTH * HEIGHT
    assert float(page.texts(".pointed")[0].split()[0]) == pytest.approx(peak, rel=0.07)

    uniform = next(button for button in page.all(".key button") if MAPS in button.text)
    uniform.click()
    assert coloured()[0] is None
    assert {line.get_attribute("data-key") for line in page.all(".picked")} == {uniform.get_attribute("data-key")}
    assert len(page.all(".picked")) == 3 and len(page.all(".faint")) == 3 * 2
    assert all(MAPS in text for text in page.texts(".mean"))
    page.one(".player option[value=gold]").click()
    page.one(".player input").click()
    density, gaze = coloured()
    assert density == pytest.approx(spot(14, seed), abs=5) and gaze is None

    page.one(".key button").click()
    page.all(".timeline")[2].send_keys(Keys.LEFT)
    wait_for_frame(page, 13)
    page.one(".player .play").click()
    wait_for_frame(page, 19)
    assert coloured()[0] == pytest.approx(spot(19, seed), abs=3)


def test_a_hardest_moment_and_its_clip_lead_to_each_other(page, site):
    moment = hardest_moments(site.results[0], 2)[1]
    next(band for band in page.all(".bands a") if band.text == "2").click()
    assert page.texts(".moment:target h3") == [f"2. {moment.video}"]
    panel = page.one(".moment:target canvas")
    before = dots(picture(panel)).mean(0)
    page.one(".moment:target .play").click()
    page.wait("it.currentTime > 0.1", page.one(".moment:target video"))
    assert page.texts(".moment:target .play") == ["Pause"]
    page.one(".moment:target input").send_keys(Keys.HOME)
    page.wait("it.currentTime == 0 && !it.seeking", page.one(".moment:target video"))
    first = spot(moment.frames[0], VIDEOS.index(moment.video))
    now = dots(picture(panel)).mean(0)
    assert now[0] * HEIGHT / panel.rect["height"] == pytest.approx(first[0], abs=5) and before[0] > now[0] + 20
    page.one(".moment:target a[data-seconds]").click()
    wait_for_frame(page, moment.frames[len(moment.frames) // 2])
    assert page.texts(".player h3") == [moment.video]


def test_names_stay_text(page):
    assert page.texts("h1") == [STUDY] and page.texts(".timelines h3 span") == NAMES
    assert f"maps:{MAPS}" in page.texts(".board tbody")[0]
    page.wait("document.querySelector('.playing') && document.scripts.length == 1")
    assert not page.all("i, u, [onerror], [onclick]")
    assert page.value("[...document.images].every(image => image.naturalWidth > 0)")


def test_the_page_suits_a_phone(page, site):
    page.open(site.index, PHONE)
    width, height = PHONE
    assert page.texts(".board th:nth-child(5)")[0].startswith("IGE")
    assert page.box(".board th:nth-child(5)")["right"] <= page.box(".scroll")["right"]
    assert min(label.rect["height"] for label in page.all(".panels p span")) >= 14
    assert page.box(".panels canvas")["width"] > 0.4 * width
    page.one("summary").click()
    assert page.value("document.documentElement.scrollWidth") <= width
    page.value("it.scrollIntoView({block: 'end'})", page.all(".timeline")[-1])
    player = page.box(".player")
    assert player["top"] == pytest.approx(0, abs=1) and player["height"] < 0.36 * height
    page.open(site.index, PHONE_SIDEWAYS)
    assert page.box(".player")["right"] < page.box(".timelines")["left"]


@pytest.mark.parametrize("name", ["chromium", "firefox"])
@pytest.mark.parametrize("dark", [False, True])
def test_the_page_and_its_plots_follow_dark_mode(site, name, dark):
    with started(name, dark) as page:
        page.open(site.index, DESKTOP)
        for selector in (".board", ".plots img", ".timeline"):
            grey = picture(page.one(selector)).mean(2)
            ground, ink = np.median(grey), grey.max() if dark else grey.min()
            assert (ground < 60 and ink > 200) if dark else (ground > 200 and ink < 60), selector
