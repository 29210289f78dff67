"""The scores of issued forecasts, gathered from one group of stations at a time."""

from collections.abc import Callable
from dataclasses import fields, replace

import pandas as pd

from ozonelab.evaluation.by_station.summary import StationTables, summarise
from ozonelab.evaluation.comparison import Comparer, Comparison, station_tables
from ozonelab.evaluation.external import launch_from_predictions
from ozonelab.evaluation.launch import BASELINE, CELL, PAIR, Launch, LaunchResults
from ozonelab.evaluation.leaderboard import with_skill
from ozonelab.operations.champion import CHAMPION, Champion
from ozonelab.operations.verifying.monitoring import DailyScores
from ozonelab.operations.verifying.spool import Spool
from ozonelab.operations.verifying.verification import ISSUED, as_one_model, with_knowledge

SCORES = ["rmse", "mae", "bias", "skill", "coverage", "crps", "brier", "threat_score"]


class Scorer:
    """Scores are in all, and for the targets from `since` on."""

    def __init__(self, name: str, champion: Champion, since: pd.Timestamp, spool: Spool) -> None:
        self._name, self._champion, self._since, self._spool = name, champion, since, spool
        # A score of distributions or of days has too few cases in some weeks to tell a trend.
        self.metric = "rmse" if "rmse" in champion.metric else "mae"
        self._launches: list[LaunchResults] = []
        self._recent: list[pd.DataFrame] = []
        self._counts: list[pd.DataFrame] = []
        self._own_cells: list[pd.DataFrame] = []
        self._errors: list[pd.DataFrame] = []
        self._covered: list[pd.DataFrame] = []
        self._tables: list[Callable[[], list[StationTables]]] = []

    def add(self, hours: pd.DataFrame, daily: pd.DataFrame) -> None:
        """A group's predictions and daily table, with their measurements."""
        joined = with_knowledge(as_one_model(hours), self._champion)
        measured = joined[joined["observed"].notna()]
        if measured.empty:
            return
        daily = as_one_model(daily) if len(daily) else daily
        launch = self._launch(joined, daily)
        self._launches.append(LaunchResults(**{one.name: getattr(launch, one.name) for one in fields(LaunchResults)}))
        self._tables.append(self._spool.keep(list(station_tables(launch))))
        if measured["time"].max() >= self._since:
            days = daily[daily["day"] >= self._since] if len(daily) else daily
            self._recent.append(self._launch(joined[joined["time"] >= self._since], days).results)
        by_cell = measured.groupby(CELL, observed=True)
        self._counts.append(
            by_cell.agg(pinball=("pinball", "mean"), late=("late", "sum"), degraded=("degraded", "sum"))
        )
        self._own_cells.append(hours.loc[hours["champion"], CELL].drop_duplicates().astype("str"))
        self._add_days(measured)

    def launch(self) -> LaunchResults:
        results = self._with_skill([one.results for one in self._launches])
        champion = self._champion
        return replace(
            self._launches[0],
            results=results,
            champion=(CHAMPION, ISSUED),
            intervals=champion.coverage,
            target=champion.any_model.task.target,
        )

    def comparison(self, launch: LaunchResults, network: pd.DataFrame) -> Comparison:
        """`network` has the daily table's rows for the whole network."""
        comparer = Comparer(launch)
        for read in self._tables:
            for tables in read():
                comparer.add(summarise(tables, comparer.questions))
        if len(network):
            days = as_one_model(network).astype(dict.fromkeys(CELL, "str"))
            models = days.groupby(["origin", "day"])["model"].transform("size")
            comparer.add_network(days[models == len(days[PAIR].drop_duplicates())])
        return comparer.comparison()

    def results(self, launch: LaunchResults) -> pd.DataFrame:
        """With the names of the models that the champion was at each station, and what their launch promised."""
        recent = self._with_skill(self._recent).set_index(CELL).reindex(columns=["n", *SCORES]).add_prefix("recent_")
        table = launch.results.reindex(columns=list(dict.fromkeys([*launch.results, *SCORES])))
        table = table.join(pd.concat(self._counts), on=CELL).join(recent, on=CELL).astype(dict.fromkeys(CELL, "str"))
        own = table["model"] == CHAMPION
        promises = {station: fitted.serves[station].scores for station, fitted in self._champion.model_at.items()}
        for score in SCORES:
            promised = table["station"].map({station: scores.get(score) for station, scores in promises.items()})
            table[f"promised_{score}"] = promised.astype(float).where(own)
        cells = pd.concat(self._own_cells).groupby("station")
        for column in PAIR:
            names = cells[column].agg(lambda names: ", ".join(names.unique())).replace(BASELINE, ISSUED)
            table[column] = table[column].mask(own, table["station"].map(names))
        table = table.assign(champion=own, unit=self._champion.unit or "")
        table = table.astype(dict.fromkeys(["n", "recent_n", "late", "degraded"], "Int64"))
        return table.sort_values(["station", "champion"], ascending=[True, False], kind="stable", ignore_index=True)

    def daily_scores(self, baseline: str | None) -> DailyScores:
        """On the calendar, up to the last day that could be verified."""
        errors, covered = pd.concat(self._errors, axis=1), pd.concat(self._covered, axis=1)
        calendar, stations = pd.date_range(errors.index.min(), errors.index.max()), sorted(covered.columns)

        def of(model: str | None) -> pd.DataFrame:
            own = errors.loc[:, errors.columns.get_level_values("model") == model].droplevel("model", axis=1)
            return own.reindex(index=calendar, columns=stations)

        return DailyScores(of(CHAMPION), of(baseline), covered.reindex(index=calendar, columns=stations))

    def _launch(self, hours: pd.DataFrame, daily: pd.DataFrame) -> Launch:
        unit, standard = self._champion.unit, self._champion.standard
        return launch_from_predictions(hours, self._name, unit, standard, metric=self.metric, daily=daily)

    def _with_skill(self, results: list[pd.DataFrame]) -> pd.DataFrame:
        """A model has one baseline in all groups."""
        if len(results) == 1:
            return results[0]
        return with_skill(pd.concat(results).sort_values(CELL, ignore_index=True), self.metric)

    def _add_days(self, measured: pd.DataFrame) -> None:
        power, own = 2 if self.metric == "rmse" else 1, measured["champion"]
        day, model, station = measured["time"].dt.normalize(), measured["model"], measured["station"]
        losses = (measured["predicted"] - measured["observed"]).abs() ** power
        errors = losses.groupby([day, model, station], observed=True).mean() ** (1 / power)
        self._errors.append(errors.unstack(["model", "station"]))
        inside = measured["observed"].between(measured["lower"], measured["upper"])
        covered = inside.astype(float).where(measured["upper"].notna())[own]
        self._covered.append(covered.groupby([day[own], station[own]], observed=True).mean().unstack())
