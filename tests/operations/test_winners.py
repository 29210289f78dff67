import numpy as np
import pandas as pd

from ozonelab.api.office.winners import best_at_each_station
from ozonelab.evaluation.leaderboard import leaderboard


def test_each_stations_winner_heads_its_own_leaderboard():
    pairs = [("ridge", "weather", False), ("svr", "all", True), ("persistence", "baseline", True)]
    pairs += [("climatology", "baseline", False)]
    rng = np.random.default_rng(0)
    cells = pd.DataFrame(
        [(f"s{number:02}", *pair) for number in range(16) for pair in pairs],
        columns=["station", "model", "feature_set", "reads_ozone"],
    )
    cells = cells.assign(status="ok", baseline="climatology", rmse=rng.random(len(cells)))
    cells["val_rmse"] = rng.choice([1, 2, 3, np.nan], len(cells))  # with ties
    cells.loc[cells["station"] == "s03", "val_rmse"] = np.nan
    cells = cells[rng.random(len(cells)) < 0.75]
    expected = [leaderboard(rows).loc[0, "model"] for _, rows in cells.groupby("station")]
    assert best_at_each_station(cells, "rmse")["model"].tolist() == expected
