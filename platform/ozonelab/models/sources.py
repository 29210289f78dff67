"""The source code behind a model: found without running it, and loadable on a worker that lacks the files."""

import ast
import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any


def gather(modules: Iterable[str], root: Path) -> dict[str, str]:
    """The text of these modules and of all that they import from under `root`, by relative path."""
    sources: dict[str, str] = {}
    waiting, tried = list(modules), set()
    while waiting:
        module = waiting.pop()
        tried.add(module)
        for file in _files(module):
            if file not in sources and (root / file).is_file():
                sources[file] = importlib.util.decode_source((root / file).read_bytes())
                package = ".".join(Path(file).parts[:-1])
                waiting += [name for name in _imports(sources[file], package) if name not in tried]
    return dict(sorted(sources.items()))


def _files(module: str) -> tuple[str, str]:
    return module.replace(".", "/") + ".py", module.replace(".", "/") + "/__init__.py"


@cache
def _imports(source: str, package: str) -> list[str]:
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return names


class _Carried(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports a user's modules from their text."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if any(file == _files(name)[0] or file.startswith(name.replace(".", "/") + "/") for file in self.sources):
            return importlib.util.spec_from_loader(name, self)
        return None

    def get_filename(self, name: str) -> str:
        module, package = _files(name)
        return module if module in self.sources else package

    def get_data(self, path: str) -> bytes:
        return self.sources.get(path, "").encode()


_CARRIED = _Carried()


def load(path: str, sources: Mapping[str, str]) -> Any:
    """The object at `module:name`. A user's modules come from `sources`, in place of any earlier version."""
    if not sources.items() <= _CARRIED.sources.items():
        for name in [
            name
            for name, module in sys.modules.items()
            if getattr(module, "__dict__", {}).get("__loader__") is _CARRIED
        ]:
            del sys.modules[name]
        _CARRIED.sources = dict(sources)
        if _CARRIED not in sys.meta_path:
            sys.meta_path.insert(0, _CARRIED)
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)
