import pandas as pd

from ozonelab.data.sources.demo import demo, simulate


def test_the_demos_forecasts_reach_three_days_worsen_with_the_lead_and_have_a_seasonal_bias():
    found = demo()
    pd.testing.assert_frame_equal(found.table, simulate().table, check_exact=True)
    assert set(found.stations["station"]) == set(found.table["station"])
    forecasts = found.forecasts
    assert set(forecasts["issued"].dt.hour) == {7}
    reach = forecasts.groupby("issued")["time"].max()
    assert len(reach) == 3 * 365
    assert (reach >= reach.index.normalize() + pd.Timedelta(days=3)).all()
    both = forecasts.merge(found.table, on=["station", "time"], suffixes=("_forecast", ""))
    for error in both["chemistry_o3"] - both["o3"], both["temperature_forecast"] - both["temperature"]:
        assert error.groupby((both["time"] - both["issued"]).dt.days).std().is_monotonic_increasing
        bias = error.groupby(both["time"].dt.month).mean()
        assert bias[7] - bias[1] > error.std() / 2
