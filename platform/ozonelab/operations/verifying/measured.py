"""The archive's rows beside their measurements, for one group of stations at a time."""

from collections.abc import Callable
from contextlib import suppress

import pandas as pd

from ozonelab.errors import DataError
from ozonelab.operations.champion import Champion
from ozonelab.operations.issues import IssueLabel
from ozonelab.operations.panels import Feed, Panels
from ozonelab.operations.verifying import verification
from ozonelab.operations.verifying.spool import IssuedRows, Spool
from ozonelab.operations.verifying.verification import Version
from ozonelab.standards.limits import UnitNeeded, rule_of, standard

Group = Callable[[], tuple[pd.DataFrame, pd.DataFrame]]
"""Gives the predictions and the daily table of some stations, with their measurements."""


class Measured:
    def __init__(
        self,
        issued: IssuedRows,
        labels: list[IssueLabel],
        versions: dict[int, Version],
        champion: Champion,
        feed: Feed,
        spool: Spool,
    ) -> None:
        panels, limits = Panels(feed, rule_of(champion.standard)), None
        with suppress(UnitNeeded):
            limits = standard(champion.standard, champion.unit)
        same_standard = [at for at, label in enumerate(labels) if label.standard == champion.standard]
        self.groups: list[Group] = []
        targets, last_times, highest = [], [], []
        for group in issued.groups:
            hours = verification.with_measurements(
                verification.first_issues(issued.predictions(group)), champion, panels
            )
            hours = verification.marked_late(
                verification.with_losses(hours, labels, versions), labels, champion.clock_of(feed.store)
            )
            targets += [hours["time"].min(), hours["time"].max()]
            last_times.append(hours["time"][hours["observed"].notna()].max())
            if len(daily := issued.daily(group)):
                daily = verification.with_daily_measurements(
                    daily[daily["issue"].isin(same_standard)], champion, panels, limits
                )
            if len(daily):
                highest.append(verification.highest(daily))
                daily = verification.first_issues(daily)
            self.groups.append(spool.keep((hours, daily)))
        self.last_time = pd.Series(last_times).max()
        """The last target that was measured."""
        if pd.isna(self.last_time):
            raise DataError(
                f"the data holds no ozone for the issued forecasts, which run from {min(targets):%Y-%m-%d %H:%M} to "
                f"{max(targets):%Y-%m-%d %H:%M}."
            )
        self.network = pd.DataFrame()
        if highest and len(network := issued.network()):
            network = network[network["issue"].isin(same_standard)]
            self.network = verification.first_issues(
                network.merge(verification.highest(pd.concat(highest)), how="left")
            )
