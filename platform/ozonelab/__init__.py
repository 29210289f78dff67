"""Find out which ground-level ozone model to trust at your stations."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Each name is imported when first used, so that the command line starts at once.
_MODULE_OF = {
    name: module
    for module, names in {
        "api.history.bundle": ["bundle", "repeat"],
        "api.catalogue": ["catalogue", "schema"],
        "api.cluster": ["submit", "job_status", "job_logs", "stop_job"],
        "api.history.compare": ["compare"],
        "api.history.launches": ["launches", "restore", "storage", "remove"],
        "api.office.forecasting": ["forecast"],
        "api.launch": ["run", "dry_run"],
        "api.observations": ["read_data", "show_data", "export_data"],
        "api.office.promotion": ["promote"],
        "api.scoring": ["score"],
        "api.starter": ["init"],
        "api.history.stored": [
            "results",
            "results_by",
            "read_report",
            "predictions",
            "export_predictions",
            "write_report",
            "ui",
        ],
        "api.office.verification": ["verify"],
        "api.office.versions": ["versions"],
        "api.weather": ["fetch_open_meteo"],
        "errors": ["OzonelabError"],
        "models.registry": ["make_model"],
    }.items()
    for name in names
}
__all__ = sorted(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ozonelab' has no attribute '{name}'")
    return getattr(importlib.import_module(f"ozonelab.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
