"""What the sweep knows of a model without importing it, and how it is built."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from ozonelab.errors import SpecError, unknown
from ozonelab.models import startup, threads
from ozonelab.own_sources import load
from ozonelab.spec.methods import DEPARTURES, Strategy, Transform

if TYPE_CHECKING:
    from ozonelab.models.forecaster import Forecaster
    from ozonelab.spec.task import Selection

# These are loaded by name and not imported, so that their code is only in the keys of the models that use them.
_TABULAR = "ozonelab.models.tabular.adapter:Tabular"
_RESCALED = "ozonelab.models.transforms:Rescaled"
REDUCER = "ozonelab.models.tabular.selection:make_reducer"
FOREST = "ozonelab.models.tabular.trees:Forest"


@dataclass(frozen=True)
class Model:
    """`capabilities.Capabilities` says what the fields from `pooled` to `memory_gb` mean."""

    path: str
    """`module:Class`, a scikit-learn regressor or a `Forecaster`. A user's may also name an instance."""
    summary: str = ""
    params: dict[str, Any] = field(default_factory=dict)
    """The default setting, which tuning tries first."""
    space: dict[str, Any] = field(default_factory=dict)
    """What to tune, as in an experiment file."""
    with_leads: dict[str, Any] = field(default_factory=dict)
    """Defaults for tasks with several leads."""
    from_past: dict[str, Any] = field(default_factory=dict)
    """Defaults for one forecast a day from ozone's lags, with nothing known ahead. They come with `anomaly`."""
    inner: "Model | None" = None
    """The model that this one wraps. It gets the parameters that this one does not take."""
    parts: dict[str, "Model"] = field(default_factory=dict)
    """The models that this one blends. `part__name` is a parameter of a part."""
    tabular: bool = True
    prunable: bool = False
    updates: bool = False
    """Its refits can each start from the sums of the one before, through `Forecaster.forecast_refits`."""
    selection: str | None = None
    """The method of the feature selection that comes before it."""
    weights: str = ""
    """A shipped pretrained model's name on the hub, or its folder."""

    pooled: bool = False
    learns: bool = True
    reads_ozone: bool = False
    reads_gaps: bool = False
    history_days: int = 0
    strategy: Strategy = Strategy.LEAD_INPUT
    transform: tuple[Transform, ...] | None = None
    rows: int = 40_000
    column_names: bool = False
    staged: bool = False
    quick: bool = False
    quantiles: bool = False
    pretrained: bool = False
    revision: str = ""
    gpu: bool = False
    cpus: int = 1
    memory_gb: float = 0.5

    sources: dict[str, str] = field(default_factory=dict)
    """The text of a user's own modules, by relative path."""
    files: dict[str, str] = field(default_factory=dict)
    """The files that those declare, in Base64."""
    folders: tuple[str, ...] = ()
    """Where the modules were found. The model's own folder is the first."""

    def family(self) -> list["Model"]:
        """This model and all that it is made of."""
        return [self, *(one for model in (self.inner, *self.parts.values()) if model for one in model.family())]

    def with_selection(self, select: "Selection | None") -> "Model":
        return replace(self, selection=select.method) if select and self.tabular else self

    @property
    def is_shipped(self) -> bool:
        return self.path.startswith("ozonelab.")

    @property
    def transforms(self) -> tuple[Transform, ...]:
        """The target transforms, with the default filled in."""
        if self.transform is not None:
            return self.transform
        return (Transform.FADE,) if self.tabular and self.strategy == Strategy.LEAD_INPUT else ()

    def helpers(self) -> list[str]:
        """The paths of what `forecaster` puts around the estimator."""
        needed = {
            _TABULAR: self.tabular,
            _RESCALED: bool(self.transforms),
            REDUCER: bool(self.selection),
            FOREST: self.selection == "forest",
        }
        return [path for path, wanted in needed.items() if wanted]

    def load(self) -> Any:
        return load(self.path, self.sources, self.files, self.folders)

    def load_all(self) -> None:
        """Do the imports and all other one-off work that a first fit would otherwise do."""
        for model in self.family():
            loaded = model.load()
            if model.weights:
                loaded.load_weights(model.weights, model.revision)
        for path in self.helpers():
            load(path)
        startup.finish()

    def forecaster(self, params: Mapping[str, Any], seed: int) -> "Forecaster":
        """The estimator, within its multi-step strategy and its target transforms."""
        model = self.build(params, seed)
        if self.tabular:
            fade, anomaly = Transform.FADE in self.transforms, Transform.ANOMALY in self.transforms
            model = load(_TABULAR)(model, self.rows, seed, self.strategy.value, fade, self.column_names, anomaly)
        for transform in self.transforms:
            if transform not in DEPARTURES:
                model = load(_RESCALED)(model, transform.value)
        return model

    def build(self, params: Mapping[str, Any], seed: int | None = None) -> Any:
        """The estimator. `seed` is used unless the parameters hold one."""
        cls, given = self.load(), self.params | dict(params)
        if not isinstance(cls, type):
            return _copy(cls, given, seed)
        takes = inspect.signature(cls).parameters
        own: dict[str, Any] = {name: value for name, value in _automatic(seed).items() if name in takes}
        own |= {name: given.pop(name) for name in list(given) if name in takes}
        if self.weights:
            own = {"weights": self.weights, "revision": self.revision} | own
        if self.inner and self.prunable:  # a torch module is built by its training loop, which knows its sizes
            return cls(module=self.inner.load(), arguments=given, **own)
        if self.inner:
            return cls(self.inner.build(given, seed), **own)
        if self.parts:
            own["parts"] = {part: model.build(take_part(given, part), seed) for part, model in self.parts.items()}
        if given and not any(parameter.kind is parameter.VAR_KEYWORD for parameter in takes.values()):
            raise SpecError(unknown("parameter", next(iter(given)), takes))
        return cls(**own, **given)


def take_part(params: dict[str, Any], part: str) -> dict[str, Any]:
    """Remove the parameters that are written `part__name`, and return them by name."""
    prefix = f"{part}__"
    return {name.removeprefix(prefix): params.pop(name) for name in list(params) if name.startswith(prefix)}


def _automatic(seed: int | None) -> dict[str, int]:
    """What a sweep sets in any estimator that takes it."""
    return {} if seed is None else {"seed": seed, "random_state": seed, "n_jobs": threads.count()}


def _copy(instance: Any, params: dict[str, Any], seed: int | None) -> Any:
    """An unfitted copy with these parameters. Seeds and threads that its owner left open are set, in its steps too."""
    from sklearn.base import clone

    takes, automatic = instance.get_params(), _automatic(seed)
    if strangers := params.keys() - takes.keys():
        raise SpecError(unknown("parameter", min(strangers), takes))
    unset = {name: name.rpartition("__")[2] for name, value in takes.items() if value is None}
    filled = {name: automatic[last] for name, last in unset.items() if last in automatic}
    return clone(instance).set_params(**filled | params)
