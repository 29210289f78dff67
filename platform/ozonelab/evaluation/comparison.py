"""From a launch to an answer: which model wins, whether the win is real, and where it fails."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from ozonelab.evaluation import air_quality, profiles
from ozonelab.evaluation.daily import MEASURES, daily_table
from ozonelab.evaluation.forecasts import Forecasts
from ozonelab.evaluation.gaps import Verdict, gaps
from ozonelab.evaluation.launch import BASELINE, NETWORK, PAIR, Launch
from ozonelab.evaluation.leaderboard import fair_baselines, knowledge, leaderboard, scored
from ozonelab.evaluation.losses import LOSSES, DailyLosses, DaySums
from ozonelab.evaluation.significance import LEVEL, Ranking, friedman
from ozonelab.standards.limits import Standard, UnitNeeded, rule_of, standard
from ozonelab.standards.units import ozone_factor

FEATURED_MODELS = 6
PEAK_UG = 180
SAMPLE_ROWS, EXCERPT_STEPS = 60_000, 80_000  # shared among the stations
BOUNDS = {"mda8": ("lower", "upper"), "maximum": ("maximum_lower", "maximum_upper")}


@dataclass
class Comparison:
    """Tables name a model and feature set by its `label` on the leaderboard. Those that do not apply are empty."""

    leaderboard: pd.DataFrame  # adds label, *_low and *_high, p (against the best, after Holm), tied and verdict
    cells: pd.DataFrame  # the scored results, with their labels
    featured: list[str]  # the leading models' best pairs and their baselines
    losses: DailyLosses  # of the launch's metric; runs any other test: losses.pairwise("wilcoxon", by="month")
    pairwise: pd.DataFrame  # of the ranked labels; the best's pairs are the leaderboard's tests
    ranking: Ranking
    ablations: pd.DataFrame  # label, without (a group of inputs), reduced (the label without it) and their Gap
    standard: Standard | None  # None when it needs a unit that is not known
    peaks: pd.DataFrame
    peak_limit: float | None
    profiles: pd.DataFrame  # the hourly metric by lead, hour, weekday and month: a column per label
    coverage: pd.DataFrame  # of the featured pairs' intervals: measure, by (season or level), group, rows, inside
    diagnostics: pd.DataFrame  # by station and featured pair: r, spread, breusch_pagan_p, robust_p, ljung_box_p
    autocorrelation: pd.DataFrame  # of the errors, by lag: a column per featured pair
    sample: pd.DataFrame
    excerpts: pd.DataFrame
    daily: pd.DataFrame = field(default_factory=pd.DataFrame)  # errors of MDA8 by days ahead
    fairmode: pd.DataFrame = field(default_factory=pd.DataFrame)
    exceedances: pd.DataFrame = field(default_factory=pd.DataFrame)
    reliability: pd.DataFrame = field(default_factory=pd.DataFrame)
    warnings: air_quality.WarningGap | None = None  # of the leading model


def compare(launch: Launch, test: str = "dm", by: str = "day", seed: int = 0) -> Comparison:
    """Read each station's predictions once and keep aggregates. `test` is dm, wilcoxon or t; `by` is day or month."""
    board = _labelled_board(launch)
    cells, featured = scored(launch.results).merge(board[[*PAIR, "label"]], on=PAIR), _featured(board)
    limits = None
    with suppress(UnitNeeded):
        limits = standard(launch.standard, launch.unit)
    peak_limit = PEAK_UG * ozone_factor("ug/m3", launch.unit, rule_of(launch.standard)) if launch.unit else None

    parts = _Parts(launch, board, featured, limits, peak_limit, cells["station"].nunique(), seed)
    for station in cells["station"].unique():
        parts.read(station)
    daily = parts.stacked("daily") if launch.daily.empty else _labelled_days(launch.daily, cells)
    if LOSSES[launch.metric].daily and len(daily):
        parts.sums[launch.metric] = _daily_sums(daily, launch.metric, limits)
    metrics = dict.fromkeys([launch.metric, "rmse", "mae"])
    all_losses = {name: DailyLosses.of(parts.sums[name], list(board["label"]), name) for name in metrics}
    losses = all_losses[launch.metric]
    errors = pd.DataFrame(losses.errors.T, columns=losses.labels).loc[:, ~board["knows_more"].to_numpy()]

    comparison = Comparison(
        leaderboard=_with_verdicts(_with_intervals(board, all_losses, losses, seed), losses, test, by),
        cells=cells,
        featured=featured,
        losses=losses,
        pairwise=_pairwise(board, losses, test, by),
        ranking=friedman(errors.loc[:, errors.count() >= 0.75 * len(errors)]),
        ablations=_ablations(cells, losses),
        standard=limits,
        peaks=_peaks(parts.stacked("peaks")),
        peak_limit=peak_limit,
        profiles=parts.averaged("profiles"),
        coverage=_coverage([parts.stacked("coverage"), *_daily_coverage(daily, featured)]),
        diagnostics=parts.stacked("diagnostics"),
        autocorrelation=parts.averaged("autocorrelation"),
        sample=parts.stacked("sample"),
        excerpts=parts.stacked("excerpts"),
    )
    if len(daily):
        _add_daily_scores(comparison, launch, daily, parts.looks_ahead, seed)
    return comparison


@dataclass
class _Parts:
    """The aggregates of each station's predictions, which are too large to keep."""

    launch: Launch
    board: pd.DataFrame
    featured: list[str]
    limits: Standard | None
    peak_limit: float | None
    stations: int
    seed: int
    tables: dict[str, list[tuple[str, pd.DataFrame]]] = field(default_factory=lambda: defaultdict(list))
    sums: dict[str, dict[str, DaySums]] = field(default_factory=lambda: defaultdict(dict))  # by metric and station
    looks_ahead: bool = False  # false for estimates of the present

    def read(self, station: str) -> None:
        labels = self.board.set_index(PAIR)["label"].to_dict()
        forecasts = Forecasts.of(self.launch.predictions(station), labels, self.launch.step)
        if forecasts is None or np.isnan(forecasts.observed).all():
            return
        self.looks_ahead |= not (forecasts.lead == 0).all()
        profiled = profiles.hourly_metric(self.launch.metric)
        with np.errstate(over="ignore", invalid="ignore"):  # a model that diverged scores as empty
            for metric in {profiled, "rmse", "mae"}:
                self.sums[metric][station], curves = profiles.loss_sums(forecasts, metric)
                if metric == profiled:
                    self.tables["profiles"].append((station, curves))
            for name, table in self._aggregates(forecasts):
                self.tables[name].append((station, table))

    def _aggregates(self, forecasts: Forecasts) -> Iterator[tuple[str, pd.DataFrame]]:
        launch, featured = self.launch, self.featured
        yield from zip(("diagnostics", "autocorrelation"), profiles.diagnostics(forecasts, featured), strict=True)
        for name, tables in (
            ("peaks", profiles.peaks(forecasts, self.peak_limit)),
            ("coverage", profiles.coverage(forecasts, featured)),
            ("sample", profiles.sample(forecasts, featured, SAMPLE_ROWS // self.stations, self.seed)),
        ):
            yield from ((name, table) for table in tables)
        yield "excerpts", profiles.excerpt(forecasts, featured, EXCERPT_STEPS // max(self.stations, 8))
        if launch.daily.empty:
            days = daily_table(forecasts, launch.target, rule_of(launch.standard), self.limits)
            yield "daily", days.assign(network=False)

    def stacked(self, name: str) -> pd.DataFrame:
        tables = [table.assign(station=station) for station, table in self.tables[name] if len(table)]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def averaged(self, name: str) -> pd.DataFrame:
        table = pd.concat([table for _, table in self.tables[name]] or [pd.DataFrame()])
        return table.groupby(level=list(range(table.index.nlevels))).mean()


def _labelled_board(launch: Launch) -> pd.DataFrame:
    """A label is a model's name, with its feature set if the launch has several."""
    board = leaderboard(launch.results, launch.metric)
    pairs = list(zip(board["model"], board["feature_set"], strict=True))
    if launch.champion in pairs:
        board["best"] = [pair == launch.champion for pair in pairs]
    several = board.loc[board["feature_set"] != BASELINE, "feature_set"].nunique() > 1
    several = several or board["model"].duplicated().any()
    labels = [f"{model} ({inputs})" if several and inputs != BASELINE else model for model, inputs in pairs]
    board.insert(1, "label", pd.Series(labels, dtype="str"))
    return board


def leading_model(board: pd.DataFrame) -> pd.Series:
    """The best's row or, if a baseline is the best, that of the first model."""
    models = board[board["feature_set"] != BASELINE]
    return (models if len(models) else board).sort_values("best", ascending=False, kind="stable").iloc[0]


def against_best(board: pd.DataFrame) -> list[tuple[str, str]]:
    """Every other ranked label, with the best's."""
    rivals = board["label"][~board["best"] & ~board["knows_more"]]
    return [(label, best) for best in board["label"][board["best"]] for label in rivals]


def _featured(board: pd.DataFrame) -> list[str]:
    is_baseline = board["feature_set"] == BASELINE
    models, baselines = board[~is_baseline].drop_duplicates("model").head(FEATURED_MODELS), board[is_baseline]
    if len(models):
        baselines = baselines[baselines["best"] | baselines["model"].isin(models["baseline"])]
    return list(pd.concat([models, baselines]).sort_values(["best", "rank"], ascending=[False, True])["label"])


def _baselines(board: pd.DataFrame) -> dict[str, str]:
    """Each label's baseline, whose label is its name."""
    return board.set_index("label")["baseline"].dropna().to_dict()


def _with_intervals(
    board: pd.DataFrame, all_losses: dict[str, DailyLosses], losses: DailyLosses, seed: int
) -> pd.DataFrame:
    board = board.copy()
    for name, own in all_losses.items():
        for end, margin in own.margins(seed=seed).items():
            board[f"{name}_{end}"] = (board[name] + margin.to_numpy()).clip(lower=0)
    baselines = {label: name for label, name in _baselines(board).items() if name in losses.labels}
    low, high = (board["skill"] + margin.to_numpy() for _, margin in losses.margins(baselines, seed).items())
    # The interval must not claim a gap that the test does not find.
    p = board["label"].map(losses.test(list(baselines.items())).set_index("first")["p"])
    unsure = p.astype(float) >= LEVEL
    return board.assign(
        skill_low=low.mask(unsure, low.clip(upper=0)), skill_high=high.mask(unsure, high.clip(lower=0)).clip(upper=1)
    )


def _with_verdicts(board: pd.DataFrame, losses: DailyLosses, test: str, by: str) -> pd.DataFrame:
    rivals, found = board[~board["best"] & ~board["knows_more"]], gaps(losses, against_best(board), test, by)
    verdict = pd.Series([gap.verdict.value for gap in found], rivals.index, dtype="str").reindex(board.index)
    verdict = verdict.mask(board["best"], Verdict.BEST.value).mask(board["knows_more"], Verdict.KNOWS_MORE.value)
    p = pd.Series([gap.p for gap in found], rivals.index, dtype=float)
    return board.assign(p=p, tied=verdict.isin([Verdict.BEST, Verdict.TIED]), verdict=verdict)


def _pairwise(board: pd.DataFrame, losses: DailyLosses, test: str, by: str) -> pd.DataFrame:
    """The best's pairs are corrected among themselves, so that they give the leaderboard's answer."""
    others = itertools.combinations(board["label"][~board["best"] & ~board["knows_more"]], 2)
    families = [losses.test(pairs, test, by) for pairs in (against_best(board), list(others))]
    return pd.concat([table for table in families if len(table)] or families, ignore_index=True)


def _ablations(cells: pd.DataFrame, losses: DailyLosses) -> pd.DataFrame:
    """Each model without a group of inputs against the same model with it. Each row is a test by itself."""
    pairs = cells.reindex(columns=[*PAIR, "label", "ablation_of", "without"]).drop_duplicates(PAIR)
    labels = pairs.set_index(PAIR)["label"]
    rows = [
        {"label": labels[model, whole], "without": without, "reduced": label}
        | asdict(gaps(losses, [(label, labels[model, whole])])[0])
        for model, _, label, whole, without in pairs.dropna().itertuples(index=False)
        if (model, whole) in labels
    ]
    rows.sort(key=lambda row: (losses.labels.index(row["label"]), -row["difference"]))
    return pd.DataFrame(rows)


def _peaks(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    sums = table.drop(columns="station").assign(stations=1).groupby(["rows", "label"], sort=False, as_index=False).sum()
    sums = sums[sums["peaks"] > 0]
    return sums.assign(error=sums["error"] / sums["peaks"]).rename(columns={"error": "bias"})


def _coverage(counts: list[pd.DataFrame]) -> pd.DataFrame:
    if not (counts := [table for table in counts if len(table)]):
        return pd.DataFrame()
    groups = pd.concat(counts).groupby(["measure", "by", "label", "group"], sort=False, as_index=False)
    return groups[["rows", "inside"]].sum().query("rows > 0")


def _labelled_days(daily: pd.DataFrame, cells: pd.DataFrame) -> pd.DataFrame:
    """The daily table's rows of scored cells and of the network, with their `label` and the flag `network`."""
    table = daily.astype(dict.fromkeys(["station", *PAIR], str)).merge(cells[[*PAIR, "label"]].drop_duplicates())
    at_station = table["station"].isin(cells["station"])
    of_network = (table["station"] == NETWORK) & (cells["station"].nunique() > 1)
    return table.assign(network=~at_station)[at_station | of_network].reset_index(drop=True)


def _daily_sums(daily: pd.DataFrame, metric: str, limits: Standard | None) -> dict[str, DaySums]:
    table = daily.assign(loss=LOSSES[metric].of(daily, limits))
    sums = {}
    for station, own in table[~table["network"]].groupby("station", sort=False):
        losses = own.pivot(index=["day", "days_ahead"], columns="label", values="loss")
        sums[str(station)] = DaySums.of(losses, losses.index.get_level_values("day"))
    return sums


def _daily_coverage(daily: pd.DataFrame, featured: list[str]) -> Iterator[pd.DataFrame]:
    if "maximum_lower" not in daily:
        return
    for label, own in daily[daily["label"].isin(featured) & ~daily["network"]].groupby("label"):
        season = profiles.season_of(pd.DatetimeIndex(own["day"]))
        for measure, bounds in BOUNDS.items():
            columns = own[[*MEASURES[measure], *bounds]].to_numpy(dtype=float).T
            yield profiles.coverage_counts(season, *columns).assign(label=label, measure=measure)


def _add_daily_scores(
    comparison: Comparison, launch: Launch, daily: pd.DataFrame, looks_ahead: bool, seed: int
) -> None:
    board, limits = comparison.leaderboard, comparison.standard
    comparison.daily = air_quality.mda8_errors(daily)
    if launch.unit and looks_ahead and len(comparison.daily):
        comparison.fairmode = air_quality.fairmode(daily, launch.step, ozone_factor(launch.unit, "ug/m3"))
    if limits is None or (outcomes := air_quality.outcomes(daily, limits)).empty:
        return
    rates = pd.Series(dtype=float)
    if launch.observations is not None and outcomes["probability"].notna().any():
        rates = air_quality.usual_rates(launch.observations, daily["day"].min(), limits)
    comparison.exceedances = air_quality.warning_scores(outcomes, rates, _baselines(board))
    comparison.reliability = air_quality.reliability(outcomes[outcomes["label"].isin(comparison.featured)])
    leader = leading_model(board)
    fair = fair_baselines(knowledge(comparison.cells), (leader["model"], leader["feature_set"]))
    rivals = [name for name in fair if name != leader["label"]]
    comparison.warnings = air_quality.warning_gap(outcomes, leader["label"], rivals, seed)
