"""The `quality:` section of an experiment file."""

from typing import Any

from pydantic import Field

from ozonelab.spec.section import Section


class Quality(Section):
    """Which readings to set aside."""

    enabled: bool = True
    """`false` keeps every reading."""
    ozone_limit: float = Field(default=1000, gt=0)
    """The highest possible ozone, in µg/m³. It is converted for data in ppb."""
    stuck_hours: int = Field(default=24, ge=2)
    """Hours of one unchanged ozone reading that mean a stuck sensor. Low ozone and other variables get longer."""
    failures: bool = True
    """Also look for failed ozone analysers: jumps, saturation and short flat runs at high levels."""

    def __setstate__(self, state: dict[Any, Any]) -> None:
        # A champion that was stored before a check existed goes on without it.
        state["__dict__"].setdefault("failures", False)
        super().__setstate__(state)
