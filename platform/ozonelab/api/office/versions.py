"""The list of an experiment's registered versions."""

import math
from pathlib import Path

import pandas as pd

from ozonelab.operations.champion import Champion
from ozonelab.spec.loading import experiment_name
from ozonelab.tracking.champions import Registry
from ozonelab.tracking.store import Store, plain_errors

_SCORES = ["rmse", "mae", "skill", "coverage", "brier", "threat_score"]


@plain_errors()
def versions(experiment: str | Path) -> pd.DataFrame:
    """A row for each registered version, with its models, its data, and the scores that its launch promised."""
    store, name = Store(), experiment_name(experiment)
    registry = Registry(store, name)
    if not (found := registry.versions()):
        store.experiment(name)
        registry.version()
    current, rows = registry.champion(), []
    for version in found:
        champion = Champion.from_json(registry.manifest(version))
        rows.append(
            {
                "version": version.version,
                "champion": bool(current and current.version == version.version),
                "registered": pd.Timestamp.fromtimestamp(version.creation_timestamp // 1000),
                "launch": version.tags.get("launch"),
                "model": champion.model_names,
                "feature_set": champion.feature_sets,
                "stations": len(champion.stations),
                "data": champion.source,
                "trained_until": pd.Timestamp(champion.trained_until),
                "unit": champion.unit or "",
            }
            | {name: champion.scores.get(name, math.nan) for name in (f"val_{champion.metric}", *_SCORES)}
            | {"challenge": version.tags.get("challenge", "")}
        )
    return pd.DataFrame(rows).astype({"launch": "Int64"})
