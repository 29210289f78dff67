import shutil
from xml.etree import ElementTree

import pandas as pd
import pytest
from evaluation.launches import AWKWARD, PAIRS, made_up, with_everything
from playwright.sync_api import sync_playwright

from ozonelab.evaluation.comparison import compare
from ozonelab.report.contents import SECTIONS
from ozonelab.report.page import render

CHROMIUM = shutil.which("chromium")
MARKUP = "</script><img src=x>"

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    launch = with_everything(made_up(AWKWARD, PAIRS | {(MARKUP, "lags"): 1.2}, name=MARKUP))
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
    return download.value.path()


def test_everything_is_drawn_and_names_stay_text(page, report):
    page.goto(report.as_uri())
    assert page.locator("figure").count() == sum(map(len, SECTIONS.values()))
    assert page.locator("#ozone-s-memory.drawn").count() == 0
    for name in page.eval_on_selector_all(".chart", "charts => charts.map(chart => chart.id)"):
        page.evaluate("name => document.getElementById(name).scrollIntoView()", name)
        page.wait_for_selector(f"#{name}.drawn :is(.trace, .hm)", state="attached")
    assert page.inner_text("h1") == MARKUP
    assert page.locator("img").count() == 0
    assert page.locator("#observed-and-predicted option").all_text_contents() == AWKWARD

    page.select_option("#station-by-station select", "Skill")
    page.wait_for_selector("#station-by-station .cbtitle:has-text('Skill')", state="attached")
    texts = set(ElementTree.parse(saved(page, "station-by-station", "SVG")).getroot().itertext())
    assert {*AWKWARD, f"{MARKUP} (lags)"} <= texts
    cells = pd.read_csv(saved(page, "every-cell", "CSV"), keep_default_na=False)
    assert set(cells["Station"]) == {"'=1+1" if name == "=1+1" else name for name in AWKWARD}
    assert r"| \<script\> |" in saved(page, "every-cell", "Markdown").read_text("utf-8")
    assert "Kadıköy & ridge" in saved(page, "every-cell", "LaTeX").read_text("utf-8")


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
