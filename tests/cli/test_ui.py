"""A walk through the MLflow UI in Chromium."""

import json
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from urllib.parse import unquote

import pytest
from cluster.deployment import HERE
from playwright.sync_api import expect, sync_playwright
from toolkit import command, small_network

import ozonelab

CHROMIUM = shutil.which("chromium")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")]
NAME = '[col-id="attributes.`Run Name`"]'


@contextmanager
def ui(*words):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with subprocess.Popen(command("ui", *words, "--port", port), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def address(module_home, warm_ray):
    table = small_network().table
    table["station"] = table["station"].map(dict(zip(table["station"].unique(), ["O'Hare", "<script>"], strict=True)))
    table.loc[table["station"] == "<script>", "no2"] = None
    settings = {"explain": "none", "trials": 3, "feature_sets": [{"weather": {"inputs": "temperature"}}]}
    ozonelab.run("bagged_rf", table, models="ridge", stations="O'Hare", settings=settings)
    settings |= {"trials": 4, "feature_sets.traffic.inputs": ["no2"]}
    ozonelab.run("bagged_rf", table, models="ridge", settings=settings)
    with ui() as first_page:
        yield first_page


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 2600, "height": 1200}) as context:
        context.set_default_timeout(60_000)
        yield context.new_page()


def first_row(page):
    return page.locator(f'[row-index="0"] {NAME}').get_by_role("link")


def test_the_leaderboard_says_what_a_reader_needs_and_keeps_its_scores_after_back(address, page):
    results = ozonelab.results("bagged_rf")
    best = results.loc[results["val_rmse"].idxmin()]
    page.goto(address)
    expect(page.get_by_text(f"{len(results)} matching runs")).to_be_visible()
    expect(first_row(page)).to_have_text(f"{best['model']} · {best['feature_set']} · {best['station']}")
    for text in "fit_seconds", "ug/m3", "simulated", "skipped: ", "knows more than the models", "winner, skill":
        expect(page.get_by_text(text).first).to_be_visible()

    first_row(page).click()
    expect(page.get_by_text("About this run")).to_be_visible()
    for step in page.go_back, page.reload:
        step()
        expect(page.locator('[row-index="0"]').get_by_text(f"{best['rmse']:.4g} rmse")).to_be_visible()
        expect(page.locator('[row-index="0"]').get_by_text("ug/m3, SIMULATED")).to_be_visible()
        expect(page.get_by_text(f"{len(results)} matching runs")).to_be_visible()
        expect(page.get_by_text("Evaluation runs")).to_be_hidden()  # the GenAI mode's menu

    root, cells = address.partition("#")[0], json.dumps(results["run_id"].dropna().tolist()[:3])
    page.goto(f'{root}#/compare-runs?runs={cells}&experiments=["1"]')
    expect(page.locator(".axis-title").last).to_have_text("val_rmse")
    page.goto(f"{root}#/experiments?workflowType=machine_learning")
    expect(page.get_by_role("row").filter(has_text="bagged_rf")).not_to_contain_text("](")


def test_an_earlier_launch_keeps_its_report_its_cells_and_their_trials(address, page):
    errors = []
    # Ours is the page in the artifact viewer. MLflow's own log errors when they probe for optional features.
    page.context.on(
        "console",
        lambda said: said.type == "error" and said.location["url"].startswith("blob:") and errors.append(said.text),
    )
    page.goto(address.replace("launch_2", "launches"))
    expect(first_row(page)).to_contain_text("Launch 2: ridge")
    expect(page.get_by_text(re.compile("tuning.trials=4.*added <script>"))).to_be_visible()
    page.get_by_role("link", name="Launch 1: ridge").click()
    report, cells = (
        page.get_by_role("link", name=name, exact=True).get_attribute("href") for name in ("Report", "Leaderboard")
    )

    root = address.partition("#")[0]
    page.goto(root + unquote(cells).lstrip("/"))
    expect(page.get_by_text("5 matching runs")).to_be_visible()
    page.get_by_role("link", name="ridge · weather · O'Hare").click()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Compare this cell's tuning trials").click()
    expect(opened.value.get_by_text("Comparing 3 Runs")).to_be_visible()
    expect(opened.value.locator(".axis-title")).to_have_text(["alpha", "val_rmse"])

    page.goto(root + report.lstrip("/"))
    frame = page.frame_locator("iframe")
    expect(frame.get_by_role("heading", name="bagged_rf").first).to_be_visible()
    frame.locator("figure.chart").first.scroll_into_view_if_needed()
    expect(frame.locator(".main-svg").first).to_be_attached()
    assert not errors


def test_a_running_sweep_shows_its_finished_cells_and_how_many_are_left(module_home, page, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / "hold").touch()
    small_network(stations=1).table.to_parquet(tmp_path / "rows.parquet")
    (tmp_path / "held.yaml").write_text(
        f"data: rows.parquet\nsplit: {{test: 10d}}\nexplain: none\n"
        f"models: {{mine: {{model: '{HERE}/sleepy.py:Sleepy'}}}}"
    )
    with subprocess.Popen(command("run", tmp_path / "held.yaml", "--workers", 3), stderr=subprocess.PIPE) as driver:
        try:
            assert any(b"trials and tests to run" in line for line in driver.stderr)
            with ui("held") as first_page:
                page.goto(first_page)
                expect(first_row(page)).to_have_text("1 of 5 cells left", timeout=120_000)
                expect(page.get_by_text("5 matching runs")).to_be_visible()
                expect(page.locator('[row-index="1"] [col-id="metrics.`rmse`"]')).to_have_text(re.compile(r"\d"))
        finally:
            (tmp_path / "hold").unlink()
        assert driver.wait() == 0
