"""What a model's forecasts at one station depend on."""

from dataclasses import dataclass

from pydantic import TypeAdapter, with_config


@dataclass(frozen=True)
class Dependence:
    """The mean forecast with an input held at each of some values."""

    values: list[float]
    ozone: list[float]


@with_config(ser_json_inf_nan="constants")
@dataclass(frozen=True)
class Explanation:
    metric: str
    error: float
    """On the test forecasts that were sampled, with all inputs as they are."""
    inputs: dict[str, float]
    """How much that error grows when an input's days are shuffled."""
    groups: dict[str, float]
    dependence: dict[str, Dependence]
    """For the leading inputs."""

    def to_json(self) -> bytes:
        return _ADAPTER.dump_json(self, indent=1)

    @staticmethod
    def from_json(text: bytes) -> "Explanation":
        return _ADAPTER.validate_json(text)


_ADAPTER = TypeAdapter(Explanation)
