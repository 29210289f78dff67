import itertools
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from evaluation.launches import AWKWARD, ONLY_WHEN_LARGE, PAIRS, made_up, with_everything
from playwright.sync_api import sync_playwright

from ozonelab.evaluation.comparison import compare
from ozonelab.report.contents import SECTIONS
from ozonelab.report.figure import DIVERGING, INK, SEQUENTIAL
from ozonelab.report.page import render
from ozonelab.report.reader import Report

CHROMIUM = shutil.which("chromium")
MARKUP = "</script><img src=x>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    more = {
        (MARKUP, "lags"): 1.2,
        ("bagged_random_forest", "weather_and_pollutants"): 0.9,
        ("raw_forecast", "baseline"): 3,
    }
    launch = with_everything(made_up(AWKWARD, PAIRS | more, name=MARKUP))
    launch.results.loc[3, ["status", "reason"]] = "not converged", MARKUP
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render(launch, compare(launch)), "utf-8")
    return path


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """A page with no network, which must end with no error and no request."""
    page, trouble = browser.new_context(offline=True).new_page(), []
    page.set_default_timeout(90_000)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url.startswith("http") and trouble.append(request.url))
    yield page
    page.context.close()
    assert trouble == []


def saved(page, figure, button):
    with page.expect_download() as download:
        page.locator(f"#{figure}").get_by_role("button", name=button).click()
    path = download.value.path()
    return path.rename(path.with_name(download.value.suggested_filename))


def show(page, chart):
    page.evaluate("name => document.getElementById(name).scrollIntoView({block: 'center'})", chart)
    page.wait_for_selector(f"#{chart}.drawn :is(.trace, .hm)", state="attached")


def test_everything_is_drawn_and_names_stay_text(page, report):
    page.goto(report.as_uri())
    assert page.locator("figure").count() == sum(map(len, SECTIONS.values())) - len(ONLY_WHEN_LARGE)
    assert page.locator("#ozone-s-memory.drawn").count() == 0
    for name in page.eval_on_selector_all(".chart", "charts => charts.map(chart => chart.id)"):
        show(page, name)
    assert page.inner_text("h1") == MARKUP
    assert page.locator("img").count() == 0
    assert page.locator("#observed-and-predicted option").all_text_contents() == AWKWARD

    page.select_option("#station-by-station select", "Skill")
    page.wait_for_selector("#station-by-station .cbtitle:has-text('Skill')", state="attached")
    picture = saved(page, "station-by-station", "SVG")
    assert picture.name == "station-by-station-skill.svg"
    assert {*AWKWARD, f"{MARKUP} (lags)", "Station by station: Skill"} <= set(
        ElementTree.parse(picture).getroot().itertext()
    )
    picture = saved(page, "observed-and-predicted", "SVG")
    assert "Observed and predicted: <script>" in ElementTree.parse(picture).getroot().itertext()
    cells = pd.read_csv(saved(page, "every-cell", "CSV"), keep_default_na=False)
    assert set(cells["Station"]) == {"'=1+1" if name == "=1+1" else name for name in AWKWARD}
    assert r"| \<script\> |" in saved(page, "every-cell", "Markdown").read_text("utf-8")
    assert r"Kad\i{}k\"{o}y & ridge" in saved(page, "every-cell", "LaTeX").read_text("utf-8")


def test_it_works_in_a_sandboxed_frame(page, report):
    viewer = report.with_name("viewer.html")
    viewer.write_text('<iframe sandbox="allow-scripts" src="report.html" width=1200 height=700></iframe>')
    page.goto(viewer.as_uri())
    frame = page.frame_locator("iframe")
    frame.get_by_role("button", name="Comparison").click()
    frame.locator("#station-by-station.drawn").wait_for()
    frame.locator("#all-models").get_by_role("button", name="Markdown").click()
    frame.locator("dialog[open]").wait_for()
    assert frame.locator("textarea").input_value().startswith("| Rank | Model |")


def in_view(page, locator):
    box = locator.bounding_box()
    return box["x"] >= 0 and box["x"] + box["width"] <= page.viewport_size["width"]


def test_at_1280_pixels_the_answer_is_on_the_first_screen_and_the_leaderboard_is_whole(page, report):
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto(report.as_uri())
    finding = page.locator("#finding").bounding_box()
    assert finding["y"] + finding["height"] < 500
    assert page.eval_on_selector("#all-models .scroll", "box => box.scrollWidth <= box.clientWidth")

    page.get_by_role("button", name="Errors").press("Enter")
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('section').querySelector('h2').textContent") == "Errors"


def test_pairwise_tests_show_their_p_values_in_legible_colours(page, report):
    page.goto(report.as_uri())
    show(page, "pairwise-tests")
    texts = page.locator("#pairwise-tests .heatmap-label text").all_text_contents()
    assert "<0.001" in texts and any(text.startswith(("0.", "1.")) for text in texts)

    def luminance(colour):
        red, green, blue = (((value / 255 + 0.055) / 1.055) ** 2.4 for value in bytes.fromhex(colour[1:]))
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05

    assert min(luminance(colour) for _, colour in SEQUENTIAL + DIVERGING) / luminance(INK) > 4.5


@pytest.mark.slow
def test_on_a_phone(browser, report):
    with browser.new_context(viewport={"width": 390, "height": 800}, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        page.goto(report.as_uri(), timeout=90_000)
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        name, score = (page.locator("#all-models tbody tr").first.locator("td").nth(at) for at in (1, 2))
        assert in_view(page, name) and in_view(page, score)
        page.eval_on_selector("#all-models .scroll", "box => box.scrollLeft = 999")
        assert in_view(page, name)

        show(page, "station-by-station")
        for labels in ".heatmap-label text", ".ytick text":
            boxes = page.eval_on_selector_all(
                f"#station-by-station {labels}", "all => all.map(one => one.getBoundingClientRect().toJSON())"
            )
            assert boxes
            for a, b in itertools.combinations(boxes, 2):
                assert a["right"] <= b["left"] or b["right"] <= a["left"] or abs(a["top"] - b["top"]) >= a["height"]

        show(page, "observed-and-predicted")
        period = "document.querySelector('#observed-and-predicted .plot').layout.xaxis.range"
        before, box = page.evaluate(period), page.locator("#observed-and-predicted .plot").bounding_box()
        touch, y = phone.new_cdp_session(page), box["y"] + 200
        for kind, x in ("touchStart", 120), ("touchMove", 200), ("touchMove", 300), ("touchEnd", 300):
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
        assert page.evaluate(period) == before


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdftotext"), reason="poppler is not installed")
@pytest.mark.parametrize("width", [390, 900])
def test_the_browsers_own_print_gives_every_chart_and_column(page, report, tmp_path, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(report.as_uri())
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    printed = subprocess.check_output(["pdftotext", "-raw", tmp_path / "report.pdf", "-"], text=True)
    printed, content = "".join(printed.split()), Report(report.read_text("utf-8"))
    for title in content.charts:
        layout = content.figure(title).layout
        for text in layout.xaxis.title.text, layout.yaxis.title.text:
            assert "".join((text or "").split()) in printed, title
    for title in content.tables:
        assert "".join(content.table(title).columns[-1].split()) in printed, title
