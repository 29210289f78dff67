"""A walk through the MLflow UI in Chromium."""

import shutil
import socket
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright
from toolkit import command, small_network

import ozonelab

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]


@pytest.fixture
def address(home):
    table = small_network().table
    table["station"] = table["station"].map(dict(zip(table["station"].unique(), ["O'Hare", "<script>"], strict=True)))
    ozonelab.run("bagged_rf", table, models="rtree")  # an earlier launch, whose cells must not show
    ozonelab.run("bagged_rf", table, models="bagged_rtree")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with subprocess.Popen(command("ui", "--port", port), stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.terminate()


def test_sort_filter_compare_trials_and_read_the_report(address):
    results = ozonelab.results("bagged_rf")
    results["name"] = results["model"] + " · " + results["feature_set"] + " · " + results["station"]
    expect.set_options(timeout=40_000)
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=CHROMIUM).new_context(
            viewport={"width": 2200, "height": 1200}
        )
        errors = []
        # Ours is the page in the artifact viewer. MLflow's own log errors when they probe for optional features.
        context.on(
            "console",
            lambda said: said.type == "error" and said.location["url"].startswith("blob:") and errors.append(said.text),
        )
        context.on("weberror", lambda error: errors.append(error.error))
        page = context.new_page()
        page.goto(address)
        first_row = page.locator('[row-index="0"] [col-id="attributes.`Run Name`"]').get_by_role("link")
        expect(page.get_by_text(f"{len(results)} matching runs")).to_be_visible()
        expect(first_row).to_have_text(results["name"][results["val_rmse"].idxmin()])

        page.locator('.ag-header-cell[col-id="metrics.`rmse`"]').get_by_text("rmse").click()
        expect(first_row).to_have_text(results["name"][results["rmse"].idxmax()])

        search = page.get_by_test_id("search-box")
        search.fill(
            search.input_value()
            + """ and params.model = 'bagged_rtree' and params.station = "O'Hare" and params.feature_set = 'weather'"""
        )
        search.press("Enter")
        expect(page.get_by_text("1 matching run")).to_be_visible()
        expect(first_row).to_have_text("bagged_rtree · weather · O'Hare")
        first_row.click()
        with context.expect_page() as opened:
            page.get_by_role("link", name="Compare this cell's tuning trials").click()
        expect(opened.value.get_by_text("Comparing 10 Runs")).to_be_visible()
        expect(opened.value.locator(".axis-title")).to_have_text(["bag_size", "iterations", "val_rmse"])

        page = context.new_page()
        page.goto(address)
        page.goto(
            address.partition("#")[0]
            + page.get_by_role("link", name="report", exact=True).get_attribute("href").lstrip("/")
        )
        report = page.frame_locator("iframe")
        expect(report.get_by_role("heading", name="bagged_rf").first).to_be_visible()
        report.locator("figure.chart").first.scroll_into_view_if_needed()
        expect(report.locator(".main-svg").first).to_be_attached()
        assert not errors
