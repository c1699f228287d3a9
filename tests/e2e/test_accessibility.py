"""Test the layout, legibility and keyboard access end to end, in Chromium."""

import re
import struct

import pytest
from playwright.sync_api import expect

from ids_ui.lessons import LESSONS
from tests.helpers.browser import REPOSITORY_ROOT, locate_chart, open_tab

LEGIBILITY_SCRIPT = (REPOSITORY_ROOT / "tests/helpers/legibility.js").read_text()
FAST_QUERY = "cap=500&floor=100&trees=3&rounds=3"


def wait_until_rendered(tab):
    expect(tab.locator("h1")).to_be_visible()
    expect(tab.get_by_test_id("stProgress")).to_have_count(0)
    expect(tab.locator("[data-stale=true]")).to_have_count(0)


def assert_legible(tab):
    """Assert that the page has no legibility problems, with retries because charts resize after a delay."""
    for _ in range(20):
        if not (problems := tab.evaluate(LEGIBILITY_SCRIPT)):
            return
        tab.wait_for_timeout(250)
    pytest.fail(f"{tab.url}: {problems}")


def test_landing_page_fits_viewport(browser, server):
    with open_tab(browser, f"{server.url}/?{FAST_QUERY}", (1280, 720)) as tab:
        expect(locate_chart(tab, "recall")).to_contain_text("RF")
        expect(locate_chart(tab, "curve")).to_contain_text("Features kept")
        for element in (
            tab.get_by_text("Flowgain helps you").filter(has_text="information gain ratio (IGR)"),
            tab.get_by_test_id("stSlider"),
            tab.get_by_text(re.compile(r"accuracy\s\d.*false\spositives\s\d")).last,
            locate_chart(tab, "recall"),
            locate_chart(tab, "curve"),
        ):
            expect(element).to_be_in_viewport(ratio=1, timeout=5000)
        expect(locate_chart(tab, "groups")).to_have_count(0)
        tab.get_by_text("Upload your own flows").click()
        expect(tab.get_by_test_id("stFileUploader")).to_be_in_viewport()


@pytest.mark.parametrize(("width", "color_scheme"), [(820, "light"), (1024, "dark")])
def test_pages_are_legible_with_five_classifiers(browser, server, width, color_scheme):
    query = f"{FAST_QUERY}&classifiers=knn,dt,rf,two,nb&thresholds=0.3,all"
    with open_tab(browser, f"{server.url}/?{query}", (width, 900), color_scheme) as tab:
        expect(tab.get_by_text(re.compile(r"false\spositives\s\d+.*%$"))).to_have_count(5)
        for path, key in [("", "class"), ("mix", "missed"), ("checks", "confusion"), ("features", "additions")]:
            if path:
                tab.goto(f"{server.url}/{path}?{query}&check=errors")
            expect(locate_chart(tab, key)).to_be_visible()
            wait_until_rendered(tab)
            assert_legible(tab)


def test_legibility_script_reports_known_problems(browser):
    with browser.new_page() as tab:
        labels = '<text y="20">one</text><text x="5" y="22">two</text>'
        tab.set_content(f'<p style="opacity: .5">faint</p><div class="js-plotly-plot"><svg class="main-svg">{labels}')
        assert tab.evaluate(LEGIBILITY_SCRIPT) == ["contrast 3.98: faint", "overlap: two, one"]


def focus_with_keyboard(tab, control):
    for _ in range(120):
        tab.keyboard.press("Tab")
        if control.evaluate("control => control.contains(document.activeElement)"):
            return
    pytest.fail(f"120 presses of the Tab key did not focus {control}.")


def test_explore_page_supports_keyboard_from_selection_to_chart_download(browser, server):
    with open_tab(browser, f"{server.url}/?{FAST_QUERY}&classifiers=knn,dt", color_scheme="dark") as tab:
        expect(tab.get_by_text("The curve is complete")).to_be_visible()
        for control, keys, expected_query in [
            (tab.get_by_role("slider"), ["ArrowRight"], "threshold=0.31"),
            (tab.locator(".st-key-use-dt"), ["Enter"], "classifier=dt"),
            (tab.locator("[class*=st-key-explore-heatmap]"), ["ArrowRight", "Space"], "heatmap=detected"),
        ]:
            focus_with_keyboard(tab, control)
            for key in keys:
                tab.keyboard.press(key)
            expect(tab).to_have_url(re.compile(expected_query))
        expect(locate_chart(tab, "recall")).to_contain_text("Detected")
        files = {}
        for image_format in ("SVG", "PNG"):
            focus_with_keyboard(
                tab, locate_chart(tab, "recall").get_by_role("button", name=f"Download as {image_format}")
            )
            with tab.expect_download() as download_info:
                tab.keyboard.press("Enter")
            files[download_info.value.suggested_filename] = download_info.value.path().read_bytes()
        svg, png = (
            files["detection-rate-by-class-simulated.svg"].decode(),
            files["detection-rate-by-class-simulated.png"],
        )
        assert struct.unpack(">II", png[16:24]) == (3600, 1680)
        assert re.search("PortScan.*Simulated data", svg, re.DOTALL)
        assert set(re.findall(r"<text[^>]*fill: (rgb[^;]*)", svg)) == {"rgb(14, 17, 23)"}


def test_class_table_supports_keyboard_editing(browser, server):
    with open_tab(browser, f"{server.url}/data?{FAST_QUERY}") as tab:
        expect(locate_chart(tab, "classes")).to_contain_text("PortScan")
        wait_until_rendered(tab)
        focus_with_keyboard(tab, tab.get_by_test_id("data-grid-canvas").first)
        for key in ("ArrowDown", "ArrowRight", "ArrowRight", "Enter"):
            tab.keyboard.press(key, delay=200)
        expect(tab.locator(".gdg-input")).to_be_focused()
        tab.keyboard.press("Control+a")
        tab.keyboard.type("Flood", delay=150)  # The grid discards text that is confirmed immediately after typing.
        tab.keyboard.press("Enter", delay=200)
        expect(tab).to_have_url(re.compile("rename=.*Hulk.*Flood"), timeout=10000)
        for key in ("ArrowRight", "ArrowRight", "Enter"):
            tab.keyboard.press(key, delay=200)
        expect(tab).to_have_url(re.compile("without_classes=.*PortScan"), timeout=10000)


def test_worksheet_links_render_legibly_at_projector_resolution(browser, server):
    links = re.findall(r"\(http://localhost:8501(/[^)]*)\)", (REPOSITORY_ROOT / "docs/worksheet.md").read_text())
    assert {name for link in links for name in re.findall(r"lesson=([\w-]+)", link)} == LESSONS.keys()
    with open_tab(browser, server.url + links[0], (1280, 720)) as tab:  # A new tab would load all scripts again.
        for index, link in enumerate(links):
            if index:
                tab.goto(server.url + link)
            expect(tab.locator(".main-svg").first).to_be_visible()
            expect(tab.get_by_test_id("stAlertContentError")).to_have_count(0)
            if lesson_match := re.search(r"lesson=([\w-]+)", link):
                expect(tab.get_by_role("radio", name=LESSONS[lesson_match[1]][0]).first).to_be_checked()
                tab.get_by_text("Answer", exact=True).click()
                expect(tab.get_by_text("Answer.").locator("xpath=ancestor::p")).to_be_in_viewport(ratio=1)
                assert_legible(tab)
            assert not tab.get_by_test_id("stException").count(), link
