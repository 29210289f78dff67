"""Fetching from a server on loopback that answers as Open-Meteo's documentation and source say."""

import json
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest

import ozonelab
from ozonelab.cli.main import main
from ozonelab.data.sources.open_meteo import client as client_module
from ozonelab.data.sources.open_meteo.archive import opened
from ozonelab.data.sources.open_meteo.client import Client, Clock
from ozonelab.data.sources.open_meteo.fetch import Fetch
from ozonelab.data.sources.open_meteo.products import CAMS, WEATHER
from ozonelab.errors import DataError, SpecError

HOUR = pd.Timedelta(hours=1)
NOW = pd.Timestamp("2025-07-01 06:30", tz="UTC")
PLACES = pd.DataFrame({"station": ["North", "South"], "latitude": [48.2, 47.1], "longitude": [16.4, 15.4]})
UNITS = {
    "temperature_2m": "°C", "relative_humidity_2m": "%", "dew_point_2m": "°C", "surface_pressure": "hPa",
    "precipitation": "mm", "wind_speed_10m": "km/h", "wind_direction_10m": "°", "shortwave_radiation": "W/m²",
    "cloud_cover": "%", "boundary_layer_height": "m", "ozone": "μg/m³",
}  # fmt: skip
ABSENT = "The requested model run is not available. Model: ecmwf_ifs"


def refusal(status, reason):
    return status, json.dumps({"error": True, "reason": reason})


class Service:
    """Each value is its hour of the day in UTC. `odd` may answer a request in another way."""

    def __init__(self):
        self.now, self.requests, self.odd = NOW.timestamp(), [], lambda query, text: None

    def sleep(self, seconds):
        self.now += seconds

    def answer(self, path):
        query = dict(parse_qsl(urlsplit(path).query))
        self.requests.append((self.now, query))
        assert urlsplit(path).path == ("/v1/forecast" if "run" in query else "/v1/air-quality")
        start = pd.Timestamp(query["run"]) if "run" in query else pd.Timestamp(self.now, unit="s").normalize()
        times = pd.date_range(start, periods=24 * int(query["forecast_days"]), freq="h")
        units = UNITS | ({"wind_speed_10m": "m/s"} if query.get("wind_speed_unit") == "ms" else {})
        places = []
        for latitude in query["latitude"].split(","):
            values = times.hour.tolist() if float(latitude) < 89 else ["nan"] * len(times)
            hourly = {"time": list(times.strftime("%Y-%m-%dT%H:%M"))} | dict.fromkeys(
                query["hourly"].split(","), values
            )
            places.append({"utc_offset_seconds": 0, "hourly_units": units, "hourly": hourly})
        text = json.dumps(places if len(places) > 1 else places[0], ensure_ascii=False).replace('"nan"', "nan")
        return self.odd(query, text) or (200, text)

    def fetch(self, folder, places=PLACES, past=None, key=None):
        with opened(folder) as archive:
            return Fetch(Client(self.address, key, Clock(lambda: self.now, self.sleep)), archive, places).run(past)


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("OPEN_METEO_API_KEY", raising=False)
    service = Service()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = service.answer(self.path)
            if status:  # or else the connection drops
                self.send_response(status)
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        service.address = f"http://127.0.0.1:{server.server_port}"
        yield service
        server.shutdown()


def stored(folder, product="weather"):
    return pd.concat(map(pd.read_parquet, sorted(folder.glob(f"*{product}*.parquet"))), ignore_index=True)


def issues(folder, product="weather"):
    return sorted({f"{issued:%d %H:%M}" for issued in stored(folder, product)["issued"]})


def test_issue_times_are_true_and_only_what_lies_ahead_is_stored(service, tmp_path):
    assert service.fetch(tmp_path).added == 5
    assert issues(tmp_path) == ["01 06:30", "29 20:00", "30 08:00", "30 20:00"]
    assert issues(tmp_path, "cams") == ["01 06:30"]
    for table in stored(tmp_path), stored(tmp_path, "cams"):
        assert (table["time"] + HOUR > table["issued"]).all()
    weather = stored(tmp_path).dropna()
    assert (weather["temperature (degC)"] == weather["time"].dt.hour).all()
    assert (weather["solar_radiation (W/m2)"] == (weather["time"] + HOUR).dt.hour).all()


def test_a_late_run_counts_from_when_it_was_fetched(service, tmp_path):
    service.odd = lambda query, _: query.get("run") == "2025-07-01T00:00" and refusal(400, ABSENT)
    service.sleep(2 * 3600)
    assert service.fetch(tmp_path).missing == 1
    service.odd = lambda *_: None
    service.sleep(3 * 3600)
    service.fetch(tmp_path)
    assert "01 11:30" in issues(tmp_path)


def test_a_second_fetch_asks_only_for_what_is_new(service, tmp_path):
    past = NOW - 100 * HOUR, NOW
    service.odd = lambda query, _: query.get("run") == "2025-06-27T00:00" and (200, "error: modelRunUnavailable(")
    first = service.fetch(tmp_path, PLACES[:1], past)
    service.requests.clear()
    again = service.fetch(tmp_path, PLACES[:1], past)
    assert (service.requests, again.stored_before, again.missing) == ([], first.added, 1)
    service.fetch(tmp_path, PLACES, past)
    assert {query["latitude"] for _, query in service.requests} == {"47.1000"}
    assert not stored(tmp_path).duplicated(["station", "issued", "time"]).any()
    with pytest.raises(DataError, match="another folder"):
        service.fetch(tmp_path, PLACES.assign(latitude=10))


@pytest.mark.parametrize(
    ("odd", "message"),
    [
        (lambda _: refusal(400, "Latitude must be in range"), "400: Latitude must"),
        (lambda _: refusal(429, "Daily API request limit exceeded."), "Daily"),
        (lambda _: refusal(503, "The service is overloaded"), "overloaded"),
        (lambda _: (502, "<html>Bad gateway"), "502"),
        (lambda _: (None, ""), "cannot be reached"),
        (lambda text: (200, text[:500]), "cannot be used"),
        (lambda _: (200, "[1, 2]"), "cannot be used"),
        (lambda text: (200, json.dumps(json.loads(text)[0])), "1 places came back for 2"),
        (lambda text: (200, text.replace("m/s", "km/h")), "came in km/h"),
        (lambda text: (200, text.replace("[12, ", "[")), "cannot be used"),
        (lambda text: (200, text.replace("2025-", "2026-")), "other hours"),
    ],
)
def test_a_failure_leaves_the_archive_whole_and_the_next_fetch_completes_it(service, tmp_path, odd, message):
    service.odd = lambda query, text: query.get("run") == "2025-06-30T12:00" and odd(text)
    with pytest.raises(DataError, match=f"{message}.*Run the same command again"):
        service.fetch(tmp_path)
    assert "01 06:30" in issues(tmp_path)
    assert "30 20:00" not in issues(tmp_path)
    service.odd = lambda *_: None
    service.fetch(tmp_path)
    assert stored(tmp_path).groupby("issued")["station"].nunique().tolist() == [2] * 4


def test_a_passing_failure_is_waited_out(service, tmp_path):
    replies = [refusal(503, "overloaded"), refusal(429, "Minutely API request limit exceeded.")]
    service.odd = lambda *_: replies and replies.pop()
    assert service.fetch(tmp_path).added == 5
    assert service.now >= NOW.timestamp() + 60


def test_weather_is_fetched_while_cams_is_down_and_an_uncovered_place_is_named(service, tmp_path):
    places = PLACES.assign(latitude=[48.2, 89.5])
    service.odd = lambda query, _: "run" not in query and refusal(400, "No data is available")
    with pytest.raises(DataError, match="4 runs added"):
        service.fetch(tmp_path, places)
    service.odd = lambda *_: None
    assert service.fetch(tmp_path, places).warnings == ["Open-Meteo gave no cams forecast for South."]
    assert set(stored(tmp_path)["station"]) == {"North"}


def test_the_free_limits_are_kept_across_fetches(service, tmp_path, monkeypatch):
    for seconds, calls in (60, 4), (3600, 10), (86400, 20):
        monkeypatch.setitem(client_module.FREE_CALLS, seconds, calls)
    for _ in range(2):
        with pytest.raises(DataError, match="used up"):
            service.fetch(tmp_path, past=(NOW - 300 * HOUR, NOW))
    calls = pd.Series(2, pd.to_datetime([when for when, _ in service.requests], unit="s"))
    assert [calls.rolling(window).sum().max() for window in ("60s", "1h", "24h")] == [4, 10, 20]


def test_the_key_goes_to_the_service_and_nowhere_else(service, tmp_path, capsys):
    key = "s3cr3t/" + "k3y"
    service.odd = lambda query, _: query.get("run") == "2025-06-30T00:00" and refusal(401, f"bad key {query['apikey']}")
    with pytest.raises(DataError, match=r"bad key \*\*\*") as error:
        service.fetch(tmp_path, key=key)
    assert "s3cr3t" not in "".join(
        [*traceback.format_exception(error.value), *capsys.readouterr(), repr(Client(key=key))]
    )
    assert not any(b"s3cr3t" in file.read_bytes() for file in tmp_path.iterdir())
    assert Client(key=key).url(WEATHER, PLACES, NOW).startswith("https://customer-single-runs-api.open-meteo.com/v1/")
    assert Client().url(CAMS, PLACES, None).startswith("https://air-quality-api.open-meteo.com/v1/air-quality?")
    with pytest.raises(SpecError, match="http://HOST:PORT"):
        Client("file:///tmp")


def test_one_fetch_at_a_time(service, tmp_path):
    with opened(tmp_path), pytest.raises(DataError, match="another fetch"):
        service.fetch(tmp_path)


def test_from_a_list_of_stations_to_an_archive_on_their_clock(service, tmp_path, capsys):
    service.now = time.time()
    PLACES.to_csv(tmp_path / "stations.csv", index=False)
    hours = pd.date_range("2025-01-10", periods=48, freq="h")
    measured = pd.concat(pd.DataFrame({"station": name, "time": hours, "o3 (ppb)": 30}) for name in PLACES["station"])
    measured.to_csv(tmp_path / "ozone.csv", index=False)
    fetch = ["data", "fetch", "open-meteo", "--out", str(tmp_path / "archive"), "--address", service.address, "--data"]
    main([*fetch, str(tmp_path / "stations.csv"), "--newest"])
    assert "CC BY 4.0" in capsys.readouterr().err
    service.requests.clear()
    main([*fetch, str(tmp_path / "stations.csv"), str(tmp_path / "ozone.csv")])
    runs = {query["run"] for _, query in service.requests if query.get("run", "9") < "2025-02"}
    assert runs == {f"2025-01-{day:02}T{hour}:00" for day in (9, 10, 11) for hour in ("00", "12")}

    found = ozonelab.read_data(tmp_path, settings={"timezone": "Europe/Vienna"})
    forecasts = found.forecasts
    assert forecasts["issued"].min() == pd.Timestamp("2025-01-09 09:00")
    known = forecasts.dropna(subset="temperature")
    assert (known["temperature"] == (known["time"] - HOUR).dt.hour).all()
    assert forecasts["cams_o3"].max() == pytest.approx(23 / 1.996)
    assert {variable.name for variable in WEATHER.variables.values()} <= set(forecasts)
    assert found.warnings == []
    with pytest.raises(DataError, match="timezone"):
        ozonelab.read_data(tmp_path)
