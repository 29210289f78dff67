"""Requests to Open-Meteo: its rate limits, its errors, and a key that must not be shown."""

import http.client
import json
import re
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus

import pandas as pd

from ozonelab.data.sources.open_meteo.products import Product, rows_of
from ozonelab.errors import DataError, SpecError

MINUTE, HOUR, DAY = 60, 3600, 86400
FREE_CALLS = {MINUTE: 600, HOUR: 5_000, DAY: 10_000}
PLACES_PER_REQUEST = 100
_PAUSES = (2, 10, 30)  # seconds before each further attempt
_TIMEOUT, _MAX_BYTES = 60, 50_000_000
_FORECAST_DAYS = 5


class RunMissing(DataError):
    """The service does not have this run, or not yet."""


class Failed(DataError):
    """A request failed in a way that may pass."""


class Refused(DataError):
    """Further requests are of no use for now."""


class _TooFast(Failed):
    """The service's limit per minute was reached."""


@dataclass(frozen=True)
class Clock:
    now: Callable[[], float] = time.time
    sleep: Callable[[float], None] = time.sleep


@dataclass
class Client:
    address: str | None = None  # of a server that stands in for all of Open-Meteo's hosts
    key: str | None = field(default=None, repr=False)
    clock: Clock = field(default_factory=Clock)
    say: Callable[[str], None] = print
    calls: list[tuple[float, int]] = field(default_factory=list)  # when, and how many places

    def __post_init__(self) -> None:
        if self.address is not None and not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./-]*)?", self.address, re.ASCII):
            raise SpecError("the address must look like http://HOST:PORT, without a password or a query.")

    def now(self) -> pd.Timestamp:
        return pd.Timestamp(self.clock.now(), unit="s", tz="UTC").ceil("s").as_unit("us")

    def forecast(self, product: Product, places: pd.DataFrame, run: pd.Timestamp | None = None) -> pd.DataFrame:
        """One run, or else the newest forecast, at these places."""
        batches = [places[first : first + PLACES_PER_REQUEST] for first in range(0, len(places), PLACES_PER_REQUEST)]
        return pd.concat([self._with_retries(product, batch, run) for batch in batches], ignore_index=True)

    def calls_in(self, seconds: int) -> int:
        since = self.clock.now() - seconds
        return sum(count for when, count in self.calls if when > since)

    def url(self, product: Product, places: pd.DataFrame, run: pd.Timestamp | None) -> str:
        query = product.query | {
            "latitude": ",".join(f"{value:.4f}" for value in places["latitude"]),
            "longitude": ",".join(f"{value:.4f}" for value in places["longitude"]),
            "hourly": ",".join(product.variables),
            "forecast_days": str(_FORECAST_DAYS),
            "timezone": "GMT",
        }
        if run is not None:
            query["run"] = f"{run:%Y-%m-%dT%H:%M}"
        if self.key:
            query["apikey"] = self.key
        public = f"https://customer-{product.host}" if self.key else f"https://{product.host}"
        return f"{(self.address or public).rstrip('/')}{product.path}?{urllib.parse.urlencode(query, safe=',:')}"

    def _with_retries(self, product: Product, places: pd.DataFrame, run: pd.Timestamp | None) -> pd.DataFrame:
        for pause in _PAUSES:
            try:
                return self._request(product, places, run)
            except Failed as failure:
                self.clock.sleep(MINUTE if isinstance(failure, _TooFast) else pause)
        return self._request(product, places, run)

    def _request(self, product: Product, places: pd.DataFrame, run: pd.Timestamp | None) -> pd.DataFrame:
        self._wait_for_turn(len(places))
        status, text = self._get(self.url(product, places, run))
        # The service also reports a missing run in the middle of a reply that began well.
        if "run is not available" in text or "modelRunUnavailable" in text:
            raise RunMissing
        if status != HTTPStatus.OK:
            raise self._error(status, text)
        try:
            # A place that the model does not cover has a bare `nan`, which is not JSON.
            return rows_of(json.loads(re.sub(r"-?\bnan\b", "null", text)), product, list(places["station"]))
        except (ValueError, RecursionError) as error:
            raise Failed(f"Open-Meteo's reply cannot be used ({self._shown(error)}).") from None

    def _get(self, url: str) -> tuple[int, str]:
        # Not `requests`, whose debug log and errors would show the key.
        request = urllib.request.Request(url, headers={"User-Agent": "ozonelab"})
        try:
            try:
                response = urllib.request.urlopen(request, timeout=_TIMEOUT)
            except urllib.error.HTTPError as refusal:
                response = refusal
            with response:
                return response.status, response.read(_MAX_BYTES).decode(errors="replace")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Failed(f"Open-Meteo cannot be reached ({self._shown(getattr(error, 'reason', error))}).") from None

    def _error(self, status: int, text: str) -> DataError:
        try:
            reason = json.loads(text)["reason"]
        except (ValueError, KeyError, TypeError):
            reason = "no reason given"
        message = f"Open-Meteo answered {status}: {self._shown(reason).rstrip('.')}."
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            return Refused(message) if re.search("Hourly|Daily", message) else _TooFast(message)
        return Failed(message) if status >= HTTPStatus.INTERNAL_SERVER_ERROR else Refused(message)

    def _shown(self, problem: object) -> str:
        """Text from outside, without the key and fit for a terminal."""
        text = str(problem)
        if self.key:
            text = text.replace(self.key, "***").replace(urllib.parse.quote_plus(self.key), "***")
        return "".join(letter if letter.isprintable() else " " for letter in text[:300])

    def _wait_for_turn(self, count: int) -> None:
        if self.key:
            return
        if self.calls_in(DAY) + count > FREE_CALLS[DAY]:
            raise Refused(f"the free limit of {FREE_CALLS[DAY]:,} calls a day is used up.")
        if self.calls_in(HOUR) + count > FREE_CALLS[HOUR]:
            self.say(f"Waiting, for up to an hour, to keep to the free limit of {FREE_CALLS[HOUR]:,} calls an hour.")
        while any(self.calls_in(seconds) + count > FREE_CALLS[seconds] for seconds in (MINUTE, HOUR)):
            self.clock.sleep(1)
        self.calls.append((self.clock.now(), count))
