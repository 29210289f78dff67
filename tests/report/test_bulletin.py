"""The bulletin, in Chromium without JavaScript or a network."""

import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

import ozonelab
from ozonelab.operations.champion import Place
from ozonelab.operations.issues import Condition, IssueLabel
from ozonelab.operations.issuing import LoadedChampion
from ozonelab.operations.network_forecast import Tables
from ozonelab.operations.panels import Feed
from ozonelab.operations.publishing import DAILY_AMOUNTS, HOURLY_AMOUNTS, published
from ozonelab.report.bulletin import render
from ozonelab.tracking.champions import Registry
from ozonelab.tracking.store import Store

CHROMIUM = shutil.which("chromium")
MARKUP = '</title><img src=x> & "Station_with_a_very_long_name_and_no_spaces_at_all_in_it'

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def one_station(module_home):
    """A stored champion's forecast of today and tomorrow."""
    with tarfile.open(Path(__file__).parents[1] / "operations/stores/1_families.tar.xz") as archive:
        archive.extractall(module_home.parent, filter="data")
    registry, observations = Registry(Store(), "ahead"), ozonelab.read_data(module_home.parent / "observations.csv")
    with registry.downloaded(registry.version()) as folder:
        loaded = LoadedChampion(folder)
    feed = Feed.of(observations, loaded.champion.any_model)
    return loaded.champion, observations, loaded.forecast(feed, [pd.Timestamp("2023-07-08 07:00")], (), "china")


def bulletin(one_station, count):
    """Copies of the station, with ever more ozone. The first is degraded."""
    champion, observations, made = one_station
    names = [MARKUP, *(f"Site {number}" for number in range(2, count + 1))]
    factors = dict(zip([*names, "all"], [*np.linspace(0.7, 2.8, count), 2.8 if count > 1 else 0.7], strict=True))

    def copies(table, amounts, stations):
        table = pd.DataFrame({"station": list(stations)}).merge(
            table[table["station"] != "all"].drop(columns="station"), how="cross"
        )
        return table.assign(**table[amounts].mul(table["station"].map(factors), axis=0))

    days = copies(made.models.daily, DAILY_AMOUNTS, factors)
    chance = 1 / (1 + np.exp((160 - days["mda8"]) / 12))
    days = days.assign(probability=chance, warning=(chance > 0.3).astype("boolean"))
    days = days.assign(category=made.standard.category(days["mda8"], days["maximum"]))
    days["unsafe"] = days["degraded"] = (days["station"] == MARKUP) & (days["days_ahead"] == 1)
    made = replace(
        made,
        models=Tables(copies(made.models.predictions, HOURLY_AMOUNTS, names), days),
        measured=copies(made.measured, ["o3"], names),
        problems={MARKUP: ["the forecast of wind_speed is missing for 60% of the leads"]},
    )
    places = np.random.default_rng(0).uniform((39.5, 115.8), (40.4, 117.2), (count, 2))
    champion = replace(champion, places={name: Place(*place) for name, place in zip(names, places, strict=True)})
    origin, step = pd.Timestamp("2023-07-08 07:00"), champion.any_model.step
    label = IssueLabel(7, origin, Condition.DEGRADED, "ug/m3", "o3", step, "china", False)
    return render("city", label, champion, made, published(made, "ug/m3", None), observations, is_replay=True)


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        yield browser.new_context(offline=True, java_script_enabled=False).new_page()


@pytest.mark.parametrize("count", [1, 50])
def test_it_fits_a_phone_and_a_desk_and_names_stay_text(one_station, page, count):
    html = bulletin(one_station, count)
    page.set_content(html)
    for width in (390, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("img, script").count() == 0
    assert page.locator("section").count() == count
    assert page.locator("circle").count() == (2 * count if count > 1 else 0)
    text = page.inner_text("body")
    assert all(words in text for words in (MARKUP, "version 7", "Today", "Tomorrow", "Not judged", "wind_speed"))
    assert len(html.encode()) < 10_000 + 4000 * count
    assert page.pdf().startswith(b"%PDF")


def test_a_national_network_has_curves_of_its_highest_stations_and_a_row_for_each(one_station, page):
    html = bulletin(one_station, 1000)
    page.set_content(html)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("section h3").all_inner_texts() == [f"Site {number}" for number in range(977, 1001)]
    assert (page.locator("table.all th[scope=row]").count(), page.locator("circle").count()) == (1000, 2000)
    assert page.locator("img, script").count() == 0
    assert len(html.encode()) < 800_000


def test_a_day_shows_its_category_in_words_and_in_its_colour(one_station, page):
    page.set_content(bulletin(one_station, 3))
    highest = page.locator("table.network td").first
    assert "Warning" in highest.inner_text()
    colours = {category.name: category.colour for category in one_station[2].standard.index.categories}
    (colour,) = [colour for name, colour in colours.items() if f"\n{name}\n" in highest.inner_text()]
    assert f"background:{colour}" in highest.get_attribute("style")
