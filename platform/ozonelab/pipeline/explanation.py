"""Permutation importance and partial dependence, for any model, on forecasts that it did not train on."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np

from ozonelab.data.variables import GROUPS
from ozonelab.evaluation.explanation import Dependence, Explanation
from ozonelab.evaluation.metrics import scores
from ozonelab.samples.ahead import Ahead
from ozonelab.samples.columns import Columns, column_of
from ozonelab.samples.samples import LazyStations, Samples

OZONE = "past ozone"
_LEADING_INPUTS = 3
_MOST_HELD = 32_000_000
"""With more values than this, each station's inputs are prepared again for every forecast, and never all held."""
_GRID = [0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95]


@dataclass(frozen=True)
class _Input:
    """Its positions in `Samples.variables`, and its names among the inputs known ahead."""

    past: tuple[int, ...] = ()
    ahead: tuple[str, ...] = ()


def explain(
    predict: Callable[[Samples], np.ndarray],
    samples: Samples,
    columns: Columns,
    reads_ozone: bool,
    observed: np.ndarray,
    metric: str,
    shuffles: int,
) -> list[Explanation]:
    """One for each station. `observed` and what `predict` gives are stations × origins × leads."""
    if samples.measured.size * len(samples.variables) <= _MOST_HELD:
        samples = replace(samples, known_by_station=samples.known)
    inputs = _inputs(samples, columns, reads_ozone)
    groups = {name: group for name in GROUPS if (group := _group(inputs, GROUPS[name]))}

    archived = tuple(name for name in samples.ahead_variables if name in columns.issued)
    if len(archived) > 1:
        groups["forecasts"] = _Input(ahead=archived)

    def errors(forecast: np.ndarray, positions: slice) -> np.ndarray:
        pairs = zip(observed[:, positions], forecast, strict=True)
        return np.array([scores(*pair, metrics=[metric])[metric] for pair in pairs])

    forecast, rng = predict(samples), np.random.default_rng(0)
    whole, shares = errors(forecast, slice(None)), _shares(samples, observed, shuffles)
    growths: dict[str, list[np.ndarray]] = {name: [] for name in inputs | groups}
    for share in shares:
        rows, unshuffled = _shuffled_rows(samples, rng), errors(forecast[:, share], share)
        some = replace(samples, origins=samples.origins[share])
        for name, one in (inputs | groups).items():
            growths[name].append(errors(predict(_reordered(some, one, rows)), share) - unshuffled)
    losses = {name: np.mean(by_shuffle, axis=0) for name, by_shuffle in growths.items()}
    # Ozone's past is a whole history, and the wind's direction two numbers, so neither has one value to vary.
    varied = [name for name in inputs if name != OZONE and not name.startswith("wind_direction")]
    leading = sorted(varied, key=lambda name: -np.nansum(losses[name]))[:_LEADING_INPUTS]
    some, scored = replace(samples, origins=samples.origins[shares[0]]), ~np.isnan(observed[:, shares[0]])
    curves = {name: _dependence(predict, some, inputs[name], scored) for name in leading}
    return [
        Explanation(
            metric,
            float(whole[station]),
            inputs={name: float(losses[name][station]) for name in inputs},
            groups={name: float(losses[name][station]) for name in groups},
            dependence={name: curve[station] for name, curve in curves.items()},
        )
        for station in range(len(observed))
    ]


def _inputs(samples: Samples, columns: Columns, reads_ozone: bool) -> dict[str, _Input]:
    """A column's lags and rolling statistics are one input."""
    past = ["o3", *columns.inputs, *(name for name, _ in columns.rolling for _ in ("mean", "max"))]
    inputs = {}
    for column in dict.fromkeys(map(column_of, past)):
        if column != "o3" or reads_ozone:
            positions = tuple(position for position, name in enumerate(past) if column_of(name) == column)
            inputs[OZONE if column == "o3" else column] = _Input(past=positions)
    for column in dict.fromkeys(map(column_of, samples.ahead_variables)):
        inputs[f"{column} ahead"] = _Input(
            ahead=tuple(name for name in samples.ahead_variables if column_of(name) == column)
        )
    return inputs


def _group(inputs: dict[str, _Input], members: Collection[str]) -> _Input | None:
    inside = [one for name, one in inputs.items() if name.removesuffix(" ahead") in members]
    if len(inside) < 2:
        return None
    return _Input(sum((one.past for one in inside), ()), sum((one.ahead for one in inside), ()))


def _shares(samples: Samples, observed: np.ndarray, shuffles: int) -> list[slice]:
    """The origins that each shuffle is scored on. Many in one day say much the same, so they are shared out."""
    measured = samples.origins[~np.isnan(observed).all(axis=(0, 2))]
    days = len(np.unique(measured // samples.clock.per_day))
    if len(measured) <= 2 * shuffles * days:
        return [slice(None)] * shuffles
    return [slice(first, None, shuffles) for first in range(shuffles)]


def _shuffled_rows(samples: Samples, rng: np.random.Generator) -> np.ndarray:
    """For each row, the one that takes its place. Whole days are swapped, so that inputs keep their daily course."""
    per_day, rows = samples.clock.per_day, np.arange(samples.measured.shape[1])
    days = np.arange(len(rows) // per_day + 1)
    forecast = np.unique(samples.origins // per_day)
    # The days just before each origin are read too.
    read = np.intersect1d(forecast[:, None] - np.arange(8), days[: len(rows) // per_day])
    days[read] = rng.permutation(read)
    return days[rows // per_day] * per_day + rows % per_day


@dataclass(frozen=True)
class _ShuffledAhead(Ahead):
    shuffled: tuple[str, ...] = ()
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    def __call__(self, origins: np.ndarray, leads: np.ndarray) -> np.ndarray:
        values = super().__call__(origins, leads)
        if positions := [at for at, name in enumerate(self.variables) if name in self.shuffled]:
            values[..., positions] = super().__call__(self.rows.take(origins, mode="clip"), leads)[..., positions]
        return values


def _reordered(samples: Samples, one: _Input, rows: np.ndarray) -> Samples:
    def swapped(ahead: Ahead) -> Ahead:
        return _ShuffledAhead(**vars(ahead), shuffled=one.ahead, rows=rows)

    moved = np.flatnonzero(rows != np.arange(len(rows)))

    def swap(known: np.ndarray) -> None:
        for position in one.past:
            known[position, moved] = known[position, rows[moved]]

    return replace(
        _with_known(samples, swap) if one.past else samples,
        measured=samples.measured[:, rows] if 0 in one.past else samples.measured,
        ahead=swapped(samples.ahead),
        issued_ahead=swapped(samples.issued_ahead),
    )


def _dependence(
    predict: Callable[[Samples], np.ndarray], samples: Samples, one: _Input, scored: np.ndarray
) -> list[Dependence]:
    """The mean forecast with the input held at each of some values that it takes."""
    if one.past:
        stations = map(samples.station, range(len(scored)))
        taken = np.array([own.known[0, one.past[0], samples.origins] for own in stations])
    else:
        taken = samples.ahead.only(one.ahead)(samples.origins[:, None], samples.leads)
    grid, counts = np.quantile(taken, _GRID).tolist(), np.maximum(scored.sum(axis=(1, 2)), 1)
    means = np.array([(predict(_held(samples, one, value)) * scored).sum(axis=(1, 2)) / counts for value in grid])
    return [Dependence(grid, ozone.tolist()) for ozone in means.T]


def _held(samples: Samples, one: _Input, value: float) -> Samples:
    def constant(ahead: Ahead) -> Ahead:
        return replace(ahead, bounds={**ahead.bounds, **dict.fromkeys(one.ahead, (value, value))})

    def hold(known: np.ndarray) -> None:
        known[list(one.past)] = value

    held = _with_known(samples, hold) if one.past else samples
    return replace(held, ahead=constant(samples.ahead), issued_ahead=constant(samples.issued_ahead))


def _with_known(samples: Samples, change: Callable[[np.ndarray], None]) -> Samples:
    """`change` edits a copy of one station's variables × rows."""

    def changed(station: int) -> np.ndarray:
        known = np.asarray(samples.known_by_station[station : station + 1])[0].copy()
        change(known)
        return known

    stations = range(len(samples.measured))
    return replace(samples, known_by_station=LazyStations(changed, stations) if len(stations) > 1 else changed(0)[None])
