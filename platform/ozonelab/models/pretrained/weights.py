"""Where a pretrained model's weights come from, the hub or a folder, and which revision of them it runs."""

import hashlib
import importlib.util
import re
from contextlib import suppress
from pathlib import Path

from ozonelab.errors import SpecError

_CONFIG = "config.json"
_PATTERNS = (_CONFIG, "*.safetensors", "*.safetensors.index.json")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def require_library() -> None:
    if importlib.util.find_spec("chronos") is None:
        raise SpecError("this model needs the extra `pretrained`. Install it with: pip install 'ozonelab[pretrained]'")


def pin(weights: str, revision: str = "") -> tuple[str, str]:
    """A folder's full path and the hash of its files, or a name on the hub and a commit. No weights are fetched."""
    if not _is_folder(weights):
        return weights, _from_hub(weights, revision, (_CONFIG,)).name
    folder = Path(weights).expanduser().resolve()
    digest = _digest(folder)
    if revision and revision != digest:
        raise SpecError(f"the weights in {folder} have the revision {digest}, not {revision}.")
    return str(folder), digest


def fetch(weights: str, revision: str = "") -> Path:
    """The folder on this machine that holds that revision."""
    return Path(pin(weights, revision)[0]) if _is_folder(weights) else _from_hub(weights, revision, _PATTERNS)


def _is_folder(weights: str) -> bool:
    return Path(weights).expanduser().is_dir() or not _HUB_NAME.fullmatch(weights)


def _digest(folder: Path) -> str:
    if not _is_whole(folder):
        raise SpecError(f"{folder} is no folder with a model's {_CONFIG} and its .safetensors file.")
    digest = hashlib.sha256()
    for path in sorted(path for pattern in _PATTERNS for path in folder.glob(pattern)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:40]


def _is_whole(folder: Path) -> bool:
    return (folder / _CONFIG).is_file() and any(folder.glob("*.safetensors"))


def _from_hub(name: str, revision: str, patterns: tuple[str, ...]) -> Path:
    """What is in the hub's cache stays in use, so that a new upload changes no result unasked."""
    from huggingface_hub import snapshot_download

    def snapshot(offline: bool) -> Path:
        return Path(
            snapshot_download(name, revision=revision or None, allow_patterns=list(patterns), local_files_only=offline)
        )

    with suppress(OSError):
        folder = snapshot(offline=True)
        if patterns == (_CONFIG,) or _is_whole(folder):
            return folder
    try:
        return snapshot(offline=False)
    except Exception as error:  # the hub's client raises those of its HTTP library too
        raise SpecError(
            f"cannot fetch {name} from the Hugging Face hub ({type(error).__name__}). Check the name, the revision "
            "and the network, or give a folder as `weights`."
        ) from None
