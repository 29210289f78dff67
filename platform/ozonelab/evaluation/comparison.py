"""From a launch to an answer: which model wins, whether the win is real, and where it fails."""

import itertools
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass

import pandas as pd

from ozonelab.evaluation import air_quality
from ozonelab.evaluation.by_station.measurements import Measurements
from ozonelab.evaluation.by_station.selection import by_skill
from ozonelab.evaluation.by_station.summary import Questions, StationTables, Summary, summarise, summarise_network
from ozonelab.evaluation.forecasts import by_pair
from ozonelab.evaluation.gaps import Verdict, gaps
from ozonelab.evaluation.launch import BASELINE, NETWORK, PAIR, Launch, LaunchResults
from ozonelab.evaluation.leaderboard import fair_baselines, knowledge, leaderboard, scored
from ozonelab.evaluation.losses import DailyLosses
from ozonelab.evaluation.profiles import Excerpt
from ozonelab.evaluation.significance import LEVEL, Ranking, friedman
from ozonelab.evaluation.sums import means, stacked
from ozonelab.standards.limits import Standard, UnitNeeded, rule_of, standard

FEATURED_MODELS = 6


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
    excerpts: dict[str, Excerpt]  # by station
    selected: pd.DataFrame  # the stations that stand for a large network: station, reason and exceedances
    measurements: dict[str, Measurements]  # by station
    daily: pd.DataFrame  # errors of MDA8 by days ahead
    fairmode: pd.DataFrame
    exceedances: pd.DataFrame
    reliability: pd.DataFrame
    warnings: air_quality.WarningGap | None  # of the leading model


def compare(launch: Launch, test: str = "dm", by: str = "day", seed: int = 0) -> Comparison:
    """Compare a launch whose tables are at hand. `test` is dm, wilcoxon or t; `by` is day or month."""
    comparer = Comparer(launch, seed)
    for tables in station_tables(launch):
        comparer.add(summarise(tables, comparer.questions))
    if len(launch.daily) and NETWORK not in set(launch.results["station"]):
        comparer.add_network(launch.daily[launch.daily["station"] == NETWORK])
    return comparer.comparison(test, by)


def station_tables(launch: Launch) -> Iterator[StationTables]:
    days = launch.daily.groupby("station", observed=True).indices if len(launch.daily) else {}
    with_scores = set(scored(launch.results)["station"])
    for station in launch.results["station"].astype(str).unique():
        tables = StationTables(station, by_pair(launch.predictions(station)) if station in with_scores else {})
        if days:
            tables.daily = by_pair(launch.daily.iloc[days.get(station, [])])
        if launch.observations:
            tables.observations = launch.observations(station)
        yield tables


class Comparer:
    """Gathers the stations' summaries, which any process can make from the `questions`, into a Comparison."""

    def __init__(self, launch: LaunchResults, seed: int = 0) -> None:
        self._board = board = _labelled_board(launch)
        self._cells = scored(launch.results).merge(board[[*PAIR, "label"]], on=PAIR)
        self._summary = Summary()
        limits, leader, rivals = None, "", []
        with suppress(UnitNeeded):
            limits = standard(launch.standard, launch.unit)
        if len(board):
            row = leading_model(board)
            leader, rivals = row["label"], fair_baselines(knowledge(self._cells), (row["model"], row["feature_set"]))
        self._selection = by_skill(launch.results, self._cells[self._cells["label"] == leader], launch.metric)
        self.questions = Questions(
            labels=board.set_index(PAIR)["label"].to_dict(),
            featured=_featured(board),
            baselines=_baselines(board),
            leader=leader,
            rivals=[name for name in rivals if name != leader],
            metric=launch.metric,
            target=launch.target,
            step=launch.step,
            unit=launch.unit,
            rule=rule_of(launch.standard),
            standard=limits,
            stations=max(self._cells["station"].nunique(), 1),
            seed=seed,
        )

    def add(self, station: Summary) -> None:
        self._summary.merge(station)
        if self._selection:
            self._selection.offer(station.exceedance_days)
            excerpts = self._summary.excerpts
            self._summary.excerpts = {name: excerpts[name] for name in self._selection.reasons if name in excerpts}

    def add_network(self, days: pd.DataFrame) -> None:
        """The daily table's rows for the whole network. Those of a single station say nothing new."""
        if self.questions.stations > 1:
            self._summary.merge(summarise_network(by_pair(days), self.questions))

    def comparison(self, test: str = "dm", by: str = "day") -> Comparison:
        asked, summary, board = self.questions, self._summary, self._board.copy()
        labels = list(board["label"])
        losses = DailyLosses.of(summary.losses[asked.metric], labels, asked.metric)
        for name in dict.fromkeys([asked.metric, "rmse", "mae"]):
            own = losses if name == asked.metric else DailyLosses.of(summary.losses[name], labels, name)
            for end, margin in own.margins(seed=asked.seed).items():
                board[f"{name}_{end}"] = (board[name] + margin.to_numpy()).clip(lower=0)
        errors = pd.DataFrame(losses.errors.T, columns=labels).loc[:, ~board["knows_more"].to_numpy()]
        return Comparison(
            leaderboard=_with_verdicts(_with_skill_interval(board, losses, asked.seed), losses, test, by),
            cells=self._cells,
            featured=asked.featured,
            losses=losses,
            pairwise=_pairwise(board, losses, test, by),
            ranking=friedman(errors.loc[:, errors.count() >= 0.75 * len(errors)]),
            ablations=_ablations(self._cells, losses),
            standard=asked.standard,
            peaks=_peaks(summary.peaks.table()),
            peak_limit=asked.peak_limit,
            profiles=means(summary.profiles, ["by", "value"]),
            coverage=summary.coverage_table(),
            diagnostics=pd.DataFrame(summary.diagnostics),
            autocorrelation=means(summary.autocorrelation, ["lag"]),
            sample=stacked(summary.sample),
            excerpts=summary.excerpts,
            selected=self._selection.table(summary.exceedance_days) if self._selection else pd.DataFrame(),
            measurements=summary.measurements,
            daily=air_quality.mda8_errors(summary.mda8_errors),
            fairmode=air_quality.fairmode(summary.mqis),
            exceedances=air_quality.warning_scores(summary.warnings),
            reliability=air_quality.reliability(summary.reliability, asked.featured),
            warnings=air_quality.warning_gap(summary.warning_contest, asked.leader, asked.seed),
        )


def _labelled_board(launch: LaunchResults) -> pd.DataFrame:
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


def _with_skill_interval(board: pd.DataFrame, losses: DailyLosses, seed: int) -> pd.DataFrame:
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


def _peaks(sums: pd.DataFrame) -> pd.DataFrame:
    if sums.empty:
        return sums
    sums = sums[sums["peaks"] > 0]
    return sums.assign(error=sums["error"] / sums["peaks"]).rename(columns={"error": "bias"})
