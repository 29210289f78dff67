"""What a user's own class can say about itself: all that the registry says about a shipped model."""

from collections.abc import Sequence
from typing import Any

from pydantic import ConfigDict, PositiveFloat, PositiveInt, with_config
from pydantic.types import NonNegativeInt
from typing_extensions import TypedDict

from ozonelab.spec.methods import Strategy
from ozonelab.spec.models import Transforms


@with_config(ConfigDict(extra="forbid"))
class Capabilities(TypedDict, total=False):
    """The class attribute `capabilities`, as in `capabilities = {"pooled": True}`."""

    pooled: bool
    """It is fitted once, on all stations."""
    learns: bool
    """If not, refitting changes nothing, and is left out."""
    reads_ozone: bool
    """It reads ozone's past whatever the feature set says. A `Forecaster` is taken to, unless it says otherwise."""
    reads_gaps: bool
    """It copes with hours that a forecast archive lacks, or reads no archive. Any other model is fitted both with and
    without the archive, and the second serves those hours."""
    history_days: NonNegativeInt
    """How far back it reads ozone, apart from what the feature set asks for."""
    strategy: Strategy
    """How a regressor forecasts several leads."""
    transform: Transforms
    """Its target transforms."""
    rows: PositiveInt
    """How many pairs of origin and lead a regressor can afford to learn from."""
    column_names: bool
    """A regressor gets DataFrames, not arrays."""
    staged: bool
    """One fit gives the forecasts of all smaller `iterations`: through a regressor's `predict_staged(X, iterations)`,
    or a `Forecaster`'s `fit_predict_stages(training, samples, iterations)`."""
    quick: bool
    """A fit takes no longer than preparing its inputs, so one job takes many of its refits."""
    quantiles: bool
    """Its `Forecast` holds quantiles of its own."""
    pretrained: bool
    """Its weights were learned elsewhere, perhaps from the very data that it is tested on."""
    revision: str
    """The version of its weights. Another one runs the model again."""
    gpu: bool
    """It uses a GPU where there is one."""
    cpus: PositiveInt
    memory_gb: PositiveFloat
    space: dict[str, Any]
    """What to tune, as `search` in an experiment file."""
    files: Sequence[str]
    """The files that it reads, relative to its own."""
