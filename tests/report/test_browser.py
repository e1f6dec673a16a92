import shutil

import pytest

from .hostile import MAPS, STUDY, VIDEOS

CHROMIUM = shutil.which("chromium")
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="chromium is not on PATH")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in QUIET)]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser, site):
    """The report, which must cause no error or dialog, and ask for nothing outside its folder."""
    page, faults, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(site.index.as_uri())
    yield page
    page.close()
    assert not faults
    assert [url for url in requests if not url.startswith((f"{site.index.parent.as_uri()}/", "data:"))] == []


def test_the_table_sorts_a_timeline_seeks_and_a_clip_plays(page, site):
    def order():
        return [text.strip() for text in page.locator(".board tbody th").all_text_contents()]

    def by(metric):
        return [result.model for result in sorted(site.results, key=lambda result: result.scores[metric].value)]

    assert order() == by("ig")[::-1]
    page.get_by_role("button", name="IGE").click()
    assert order() == by("ige")[::-1]
    page.get_by_role("button", name="IGE").click()
    assert order() == by("ige")
    page.get_by_role("button", name="KLD").click()
    assert order() == by("kld")
    page.get_by_role("button", name="Model").click()
    assert order() == sorted(by("ig"))

    player = page.locator(".player video")
    for index, share in ((0, 0.25), (2, 0.75)):
        timeline = page.locator(".timeline").nth(index)
        timeline.click(position={"x": share * timeline.bounding_box()["width"], "y": 40})
        page.wait_for_function("video => video.readyState >= 2 && !video.seeking", arg=player.element_handle())
        assert player.evaluate("video => video.currentTime") == pytest.approx(2 * share, abs=0.02)
        assert player.evaluate("video => video.currentSrc").endswith(f"video-{index + 1}.mp4")
        assert page.locator(".player h3").text_content() == sorted(VIDEOS)[index]
    page.keyboard.press("ArrowLeft")
    assert player.evaluate("video => video.currentTime") == pytest.approx(1.25, abs=0.02)

    page.locator(".moment .play").first.click()
    clip = page.locator(".moment video").first.element_handle()
    page.wait_for_function("video => video.currentTime > 0.2 && video.videoWidth > 0", arg=clip)
    assert page.locator(".moment .play").first.text_content() == "Pause"


def test_names_stay_text_and_the_page_fits_a_phone(page):
    assert page.locator("h1").text_content() == STUDY
    assert page.locator(".timelines h3 span").all_text_contents() == sorted(VIDEOS)
    assert f"maps:{MAPS}" in page.locator(".board tbody").text_content()
    assert page.locator("i, u, [onerror], [onclick]").count() == 0 and page.locator("script").count() == 1
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    page.set_viewport_size({"width": 360, "height": 700})
    page.locator("summary").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
