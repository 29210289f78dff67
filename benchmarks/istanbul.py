"""The 48-hour study's own score, for the latest launch of an experiment on the Istanbul data.

python benchmarks/istanbul.py best_48h [DATA]

A station's score is its MAE over the 8,473 benchmark origins, divided by the range of its whole ozone series. As the
authors did, it takes the files as they are, with their unmarked filled gaps and their spikes.
"""

import sys

import pandas as pd

import ozonelab

ORIGINS = pd.date_range("2019-01-10 23:00", "2019-12-29 23:00", freq="h")
# CNN24-LSTM, from the result files in the authors' repository, github.com/nbehzad/air-quality2.
AUTHORS = {
    "Alibeykoy": 0.0288, "Basaksehir": 0.0901, "Besiktas": 0.0538, "Esenyurt": 0.0091,
    "Kadikoy": 0.0445, "Kagithane": 0.0173, "Sultanbeyli": 0.0670, "Sultangazi": 0.1073,
}  # fmt: skip


def main(experiment, data="istanbul"):
    ozone = ozonelab.read_data(data).table.pivot(index="time", columns="station", values="o3")
    scores = {}
    for (station, *pair), rows in ozonelab.predictions(experiment).groupby(["station", "model", "feature_set"]):
        rows = rows[rows["origin"].isin(ORIGINS)]
        assert len(rows) == len(ORIGINS) * 48, f"{station} lacks benchmark origins"
        errors = rows["predicted"].to_numpy() - ozone[station][rows["time"]].to_numpy()
        scores.setdefault(", ".join(pair), {})[station] = abs(errors).mean() / (
            ozone[station].max() - ozone[station].min()
        )
    table = pd.DataFrame(scores | {"authors' CNN24-LSTM": AUTHORS}).dropna().T
    print(table.assign(mean=table.mean(axis=1)).sort_values("mean").round(4).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
