"""The experiments that come with ozonelab."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
# A wheel holds them inside the package, and a checkout at its top level.
FOLDER = _PACKAGE / "experiments" if (_PACKAGE / "experiments").is_dir() else _PACKAGE.parents[1] / "experiments"


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
