"""What the sweep knows of a model without importing it, and how it is built."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ozonelab.errors import SpecError, unknown
from ozonelab.models.sources import load


@dataclass(frozen=True)
class Model:
    path: str
    """`module:Class`, a scikit-learn regressor or a `Forecaster`."""
    summary: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    """The default setting, which tuning tries first."""
    space: dict[str, Any] = field(default_factory=dict)
    """What to tune, as in an experiment file."""
    with_leads: dict[str, Any] = field(default_factory=dict)
    """Defaults for tasks with several leads."""
    inner: "Model | None" = None
    """The model that this one wraps. It gets the parameters that this one does not take."""
    parts: dict[str, "Model"] = field(default_factory=dict)
    """The models that this one blends. `part__name` is a parameter of a part."""
    reads_ozone: bool = False
    """It reads ozone's past whatever the feature set says."""
    tabular: bool = True
    pooled: bool = False
    staged: bool = False
    """One fit gives the forecasts of all smaller `iterations`."""
    prunable: bool = False
    learns: bool = True
    """If not, refitting changes nothing."""
    rows: int = 40_000
    """How many pairs of origin and lead a tabular model can afford to learn from."""
    history_days: int = 0
    """How far back it reads ozone, apart from what the feature set asks for."""
    cpus: int = 1
    memory_gb: float = 0.5
    gpu: bool = False
    """It uses a GPU where there is one."""
    sources: dict[str, str] = field(default_factory=dict)
    """The text of a user's own modules."""

    def family(self) -> list["Model"]:
        """This model and all that it is made of."""
        return [self, *(one for model in (self.inner, *self.parts.values()) if model for one in model.family())]

    def load(self) -> Any:
        return load(self.path, self.sources)

    def load_all(self) -> None:
        for model in self.family():
            model.load()

    def build(self, params: Mapping[str, Any], seed: int | None = None) -> Any:
        """The estimator. `seed` is used unless the parameters hold one."""
        cls, given = self.load(), self.params | dict(params)
        takes = inspect.signature(cls).parameters
        own = {name: given.pop(name) for name in list(given) if name in takes}
        if seed is not None:
            own = {name: seed for name in ("seed", "random_state") if name in takes} | own
        if self.inner and "module" in takes:
            return cls(module=self.inner.load(), arguments=given, **own)
        if self.inner:
            return cls(self.inner.build(given, seed), **own)
        if self.parts:
            own["parts"] = {
                part: model.build(
                    {name.split("__")[1]: given.pop(name) for name in list(given) if name.startswith(f"{part}__")}, seed
                )
                for part, model in self.parts.items()
            }
        if given and not any(parameter.kind is parameter.VAR_KEYWORD for parameter in takes.values()):
            raise SpecError(unknown("parameter", next(iter(given)), takes))
        return cls(**own, **given)
