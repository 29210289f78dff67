"""Reading in tasks, and the stores that are kept between commands."""

import errno
import gc
import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import ozonelab
from ozonelab.data import contents
from ozonelab.data.joining import one_station
from ozonelab.data.keeping import cache, digests
from ozonelab.data.keeping import load_store as loading
from ozonelab.data.keeping.folder import open_store, write_store
from ozonelab.data.keeping.load_store import load_store
from ozonelab.data.load import load
from ozonelab.data.store import OBSERVED, REPORTED, StationStore
from ozonelab.errors import DataError
from ozonelab.spec.data import DataSettings
from ozonelab.spec.quality import Quality

HOURS = pd.date_range("2024-03-01", periods=96, freq="h")


def pickling(function, items):
    """Like tasks, which share nothing with the caller."""

    def sent(value):
        return pickle.loads(pickle.dumps(value))

    return (sent(sent(function)(sent(item))) for item in items)


def stored(*sources, quality=None, spread=map, **settings):
    return load_store(sources, DataSettings(**settings), quality or Quality(), spread=spread)


def ozone(store):
    return store.station("site").table[REPORTED].tolist()


def kept(home):
    return sorted(folder for folder in (home / "checked_data").iterdir() if folder.is_dir())


def assert_same(found, expected):
    assert found.described() | {"stations": None} == expected.described() | {"stations": None}
    assert (found.index, found.variables) == (expected.index, expected.variables)
    pd.testing.assert_frame_equal(found.periods, expected.periods)
    pd.testing.assert_frame_equal(found.stations, expected.stations)
    for name in expected.index:
        for own, other in zip(found.station(name), expected.station(name), strict=True):
            if own is not None or other is not None:
                own, other = (each.dropna(axis=1, how="all") for each in (own, other))
                pd.testing.assert_frame_equal(own, other, check_like=True, check_exact=True)


@pytest.fixture(autouse=True)
def _made_home(home):
    home.mkdir()


@pytest.fixture
def site(tmp_path):
    path = tmp_path / "files" / "site.csv"
    path.parent.mkdir()
    path.write_text("time,o3\n2024-01-01 00:00,11\n2024-01-01 01:00,12\n")
    return path


@pytest.fixture
def readings(monkeypatch):
    """Has an entry for each time that files were read."""
    calls, read = [], loading.read_tables
    monkeypatch.setattr(loading, "read_tables", lambda *arguments: calls.append(1) or read(*arguments))
    return calls


@pytest.fixture
def large(monkeypatch):
    monkeypatch.setattr(loading, "LARGE_BYTES", 0)
    monkeypatch.setattr(contents, "_BATCH_BYTES", 3000)


@pytest.fixture
def network(tmp_path):
    """Two units, a change of step, a fault, offsets, shared weather, an archive of small files, and places."""
    folder, random = tmp_path / "network", np.random.default_rng(0)
    folder.mkdir()

    def write(name, time, **columns):
        pd.DataFrame({"time": time, **columns}).to_csv(folder / f"{name}.csv", index=False)

    def low(size=96):
        return random.uniform(5, 20, size).round(1)

    write("a", HOURS, **{"o3 (ug/m3)": np.where(np.arange(96) == 50, 190, low()), "no2": [0.0, -0.0, 3] * 32})
    write("b", HOURS.tz_localize("Europe/Berlin"), **{"o3 (ppb)": low()})
    quarters = HOURS[:48].append(pd.date_range(HOURS[48], periods=192, freq="15min"))
    write("c", quarters, **{"o3 (ug/m3)": low(240)})
    write("weather", HOURS.tz_localize("UTC"), **{"temperature (degF)": 40 + low()})
    for day in range(3):
        write(f"forecast_2024030{day + 1}", HOURS[24 * day :][:30], issued=HOURS[24 * day], humidity=low(30))
    (folder / "places.csv").write_text("station,latitude,longitude\na,50,8\nb,50.1,8\nc,50.2,8\n")
    return folder


def test_tasks_and_the_kept_copy_give_what_one_process_does(network, large, readings):
    settings = {"timezone": "Europe/Berlin", "start": "2024-03-02"}
    expected = StationStore.of(load([network], DataSettings(**settings)), Quality())
    assert expected.counts.to_numpy().tolist() == [["a", "o3", "jump", 1]]
    assert (expected.variables, expected.forecast_variables) == (["o3", "temperature", "no2"], ["humidity"])
    assert_same(stored(network, spread=pickling, **settings), expected)
    assert_same(stored(network, **settings), expected)
    assert len(readings) == 1


@pytest.mark.slow
def test_large_data_is_read_by_ray_and_shown_alike(network, monkeypatch, home):
    settings = {"timezone": "Europe/Berlin"}
    expected = ozonelab.show_data(network, settings=settings)
    shutil.rmtree(home)
    monkeypatch.setattr(loading, "LARGE_BYTES", 0)
    monkeypatch.setenv("RAY_ADDRESS", "http://127.0.0.1:9")  # as for `submit`
    monkeypatch.setattr(contents, "is_stations_table", None)  # so that this process cannot open a file
    found = ozonelab.show_data(network, settings=settings)
    for part in ("stations", "coverage", "periods"):
        pd.testing.assert_frame_equal(getattr(found, part), getattr(expected, part))


def test_a_task_names_the_file_and_folder_in_its_advice(tmp_path, large):
    for year in (2023, 2024):
        (tmp_path / f"{year}.csv").write_text(f"time;o3\n{year}-01-01 00:00;1,234\n{year}-01-01 01:00;2,345\n")
    with pytest.raises(DataError) as expected:
        load([tmp_path])
    with pytest.raises(DataError, match=r"It reads 4 ozone values with a mean of 1\.7.* at 1 station") as found:
        stored(tmp_path, spread=pickling)
    assert str(found.value) == str(expected.value)


def test_small_data_starts_no_tasks_and_makes_no_home(site, home):
    home.rmdir()
    assert ozone(stored(site, spread=None)) == [11, 12]
    assert not home.exists()


def test_the_limit_on_values_binds_a_table_of_all_stations_and_not_a_store(network, monkeypatch):
    monkeypatch.setattr(one_station, "MAX_VALUES", 1100)
    files = [network / f"{name}.csv" for name in ("a", "b", "weather")]
    shutil.copy(files[0], network / "d.csv")
    files.append(network / "d.csv")
    assert list(stored(*files, timezone="Europe/Berlin").index) == ["a", "b", "d"]
    with pytest.raises(DataError, match="past the limit of 1,100 values"):
        load(files, DataSettings(timezone="Europe/Berlin"))


@pytest.mark.parametrize("settled_seconds", [2, -1])
def test_a_change_is_seen_though_size_and_time_stay(site, home, monkeypatch, settled_seconds):
    monkeypatch.setattr(digests, "SETTLED_SECONDS", settled_seconds)
    assert ozone(stored(site)) == [11, 12]
    before = site.stat()
    site.write_text(site.read_text().replace(",12", ",13"))
    os.utime(site, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert ozone(stored(site)) == [11, 13]
    assert len(kept(home)) == 1


def test_a_file_that_was_only_touched_is_not_read_again(site, readings):
    stored(site)
    site.touch()
    assert stored(site).files == [site]
    assert len(readings) == 1


def test_names_settings_and_code_count(site, home, readings, monkeypatch):
    assert stored(site.parent).unit is None
    assert stored(site.parent, unit="ppb").unit == "ppb"
    assert stored(site.parent, quality=Quality(ozone_limit=11.5)).station("site").table[OBSERVED].count() == 1
    assert len(kept(home)) == 2
    site.rename(site.with_name("other.csv"))
    assert list(stored(site.parent).index) == ["other"]
    monkeypatch.setattr(loading, "_code_key", lambda: "newer")
    stored(site.parent)
    assert (len(readings), len(kept(home))) == (5, 1)


def test_a_file_that_changes_while_it_is_read_leaves_no_store(site, monkeypatch):
    text, read = site.read_text(), loading.read_tables
    with monkeypatch.context() as patch:
        patch.setattr(loading, "read_tables", lambda *given: site.write_text(text.replace("12", "99")) and read(*given))
        assert ozone(stored(site)) == [11, 99]
    site.write_text(text)
    assert ozone(stored(site)) == [11, 12]


@pytest.mark.parametrize("name", ["measured-0000.parquet", "manifest.json", "checksums.json", "periods.parquet"])
def test_a_damaged_store_is_made_again(site, name, readings):
    file = stored(site).folder / name
    content = file.read_bytes()
    for damage in (lambda: file.write_bytes(content[:40] + b"7" * 9 + content[49:]), file.unlink):
        damage()
        assert ozone(stored(site)) == [11, 12]
        assert file.read_bytes() == content
    assert len(readings) == 3


def test_a_store_stays_while_it_is_used(site, home):
    old = stored(site).subset(["site"])
    site.write_text(site.read_text().replace("12", "13"))
    assert (ozone(stored(site)), ozone(old)) == ([11, 13], [11, 12])
    del old
    gc.collect()
    site.write_text(site.read_text().replace("13", "14"))
    assert [stored(site).folder] == kept(home)


def test_leftovers_and_the_least_used_stores_go(site, home, monkeypatch):
    monkeypatch.setattr(cache, "_SMALL_STORES", 1)
    (home / "checked_data" / f"draft-{0:032}").mkdir(parents=True)
    folders = []
    for day in range(3):
        folders.append(stored(shutil.copy(site, site.with_name(f"feed{day}.csv"))).folder)
        os.utime(folders[-1], (0, site.stat().st_mtime - 10 + day))
    assert kept(home) == sorted(folders[1:])


@pytest.mark.parametrize("folder", ["stations", "checked_data"])
def test_a_users_own_files_in_the_home_stay(site, home, folder):
    own = [home / folder / name for name in ("places.json", "DE-BE-010/2024.csv", "draft-2024/notes.txt")]
    for file in own:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        os.utime(file.parent, (0, 0))
    assert stored(site).folder
    assert all(file.exists() for file in own)


def test_a_folder_of_stations_in_the_home_reads_alike_each_time(site, home):
    (home / "stations").mkdir(parents=True)
    shutil.copy(site, home / "stations")
    assert [list(stored(home / "stations").index) for _ in range(2)] == [["site"], ["site"]]


@pytest.mark.parametrize("large_bytes", [0, 10**9])
def test_a_home_that_cannot_be_written_stops_nothing(site, home, monkeypatch, large_bytes):
    monkeypatch.setattr(loading, "LARGE_BYTES", large_bytes)
    (home / "checked_data").touch()  # which stops root too
    store = stored(site)
    assert (store.folder, ozone(store)) == (None, [11, 12])


def test_a_disk_that_fills_up_leaves_no_part_of_a_store(site, home, monkeypatch):
    def fill(store, folder):
        (folder / "measured-0000.parquet").touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(cache, "write_store", fill)
    assert ozone(stored(site)) == [11, 12]
    assert kept(home) == []


@pytest.mark.slow
def test_commands_at_once_leave_one_whole_store(network, home, readings):
    command = [sys.executable, "-m", "ozonelab", "data", "show", network, "--set", "timezone=Europe/Berlin"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert len({each.communicate()[0] for each in running}) == 1
    assert [each.returncode for each in running] == [0, 0, 0]
    ozonelab.show_data(network, settings={"timezone": "Europe/Berlin"})
    assert (len(kept(home)), readings) == (1, [])


def test_a_store_can_be_written_moved_and_sent(network, tmp_path):
    store = StationStore.of(load([network], DataSettings(timezone="Europe/Berlin")), Quality())
    write_store(store, tmp_path / "here")
    moved = open_store((tmp_path / "here").rename(tmp_path / "there"))
    assert_same(moved, store)
    sent = pickle.dumps(moved.subset(["a"]))
    shutil.rmtree(tmp_path / "there")
    pd.testing.assert_frame_equal(pickle.loads(sent).station("a").table, store.station("a").table, check_like=True)
