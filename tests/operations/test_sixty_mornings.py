"""Two months of an office, with bad mornings, a drifting sensor, a retraining and a rollback."""

import numpy as np
import pandas as pd
import pytest
from operations.office import DAY, HOUR, Office, archived

import ozonelab
from ozonelab.cli.main import main
from ozonelab.tracking.store import Store


@pytest.mark.slow
def test_sixty_mornings(home, tmp_path):
    office = Office(tmp_path, days_after=62, gaps=False)
    name, (first, second, drifting) = "office", office.stations
    ozonelab.run(office.file, office.files(0, tmp_path / "launch"), workers=1, quiet=True)
    ozonelab.promote(name, models="ridge")
    table = office.measured
    drift = ((table["time"] - office.morning(38)) / DAY).clip(lower=0) * 5 * (table["station"] == drifting)
    dead = (table["station"] == first) & table["time"].between(office.morning(12), office.morning(17) - 9 * HOUR)
    table = table.assign(o3=table["o3"] + drift)[~dead]
    weather = office.weather[office.weather["issued"].dt.normalize() != office.morning(8).normalize()]

    issued, conditions, kept = [], {}, {}
    for day in range(1, 61):
        arrived = table[table["time"] <= office.morning(day) - 4 * HOUR] if day == 5 else table
        if day == 30:
            assert not ozonelab.verify(name, office.data(day, table)).alarms
            assert ozonelab.promote(name, office.data(day, table, weather), models="ridge").is_champion
            kept = archived(name)
        if day == 35:
            ozonelab.promote(name, version=1)
        made = ozonelab.forecast(name, office.data(day, arrived, weather))
        issued.append(made.predictions.assign(version=made.version))
        conditions[day] = made.condition
        print(day, made.condition, made.notes)  # shown if the test fails
        if day == 5:  # the feed has caught up, but the first issue counts
            ozonelab.forecast(name, office.data(day, table, weather))
    # The dead station's ozone is late for two mornings, and too old for three. On the next, most of its day is missing.
    bad_mornings = dict.fromkeys([5, 8, 12, 13, 17], "degraded") | dict.fromkeys([14, 15, 16], "partial")
    assert {day: condition for day, condition in conditions.items() if condition != "complete"} == bad_mornings
    assert len(archived(name)) == 61
    assert kept.items() <= archived(name).items()

    measured = office.data(61, table)[0]
    verified = ozonelab.verify(name, measured, out=tmp_path / "verified.html")
    rows = pd.concat(issued).drop(columns="observed").merge(measured.dropna(subset="o3"), on=["station", "time"])
    assert rows.groupby("version")["origin"].nunique().to_dict() == {1: 55, 2: 5}
    results = verified.results.query("model == 'ridge'").set_index("station")
    for station, own in rows.groupby("station"):
        expected = {
            "n": len(own),
            "late": len(own),
            "rmse": np.sqrt(np.mean((own["predicted"] - own["o3"]) ** 2)),
            "coverage": own["o3"].between(own["lower"], own["upper"]).mean(),
        }
        assert results.loc[station, list(expected)].to_dict() == pytest.approx(expected)
    assert results[["crps", "brier", "skill", "promised_rmse", "recent_rmse"]].notna().all(axis=None)
    assert drifting in " ".join(verified.alarms)
    assert second not in " ".join(verified.alarms)
    assert "The launch promised" in (tmp_path / "verified.html").read_text()

    # With fewer days of data, the earlier issues are not read.
    measured = measured[measured["time"] >= office.morning(10)]
    scored = ozonelab.verify(name, measured).results.query("model == 'ridge'")["n"].sum()
    assert scored == (rows["time"] >= office.morning(10)).sum()
    measured.to_parquet(tmp_path / "measured.parquet")
    assert main(["verify", name, "--data", str(tmp_path / "measured.parquet"), "--check"]) == 5
    client = Store().client
    (run,) = client.search_runs(
        [client.get_experiment_by_name(f"{name} (issued forecasts)").experiment_id], "tags.kind = 'verification'"
    )
    assert sorted(point.step for point in client.get_metric_history(run.info.run_id, "rmse")) == list(range(60))
