"""The source code behind a model: found without running it, and loadable on a worker that lacks the files."""

import ast
import atexit
import base64
import importlib
import importlib.abc
import importlib.util
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")


class Parsed(NamedTuple):
    code: str
    """The text without comments, docstrings and layout."""
    imports: list[str]


def gather(
    modules: Iterable[str], roots: Sequence[Path], skip: Callable[[str], bool] = lambda _: False
) -> dict[str, str]:
    """The text of these modules, and of all that they import from under `roots` but `skip`, by relative path."""
    sources: dict[str, str] = {}
    waiting = list(modules)
    tried = set(waiting)
    while waiting:
        module = waiting.pop()
        imported = [module.rpartition(".")[0]]  # its package runs first
        found = ((file, root / file) for root in roots for file in module_files(module) if (root / file).is_file())
        if first := next(found, None):
            file, path = first
            sources[file] = importlib.util.decode_source(path.read_bytes())
            imported += parse(sources[file], file).imports
        new = {name for name in imported if name and not skip(name)} - tried
        tried |= new
        waiting += new
    return dict(sorted(sources.items()))


def module_files(module: str) -> tuple[str, str]:
    return module.replace(".", "/") + "/__init__.py", module.replace(".", "/") + ".py"


@cache
def parse(source: str, file: str) -> Parsed:
    tree, package, imports = ast.parse(source, file), ".".join(Path(file).parts[:-1]), []
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            imports += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    return Parsed(ast.unparse(tree), imports)


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Every statement under the node. Docstrings are taken out of the tree on the way."""
    for name in _BLOCKS:
        block = getattr(node, name, [])
        block[:] = [one for one in block if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))]
        for child in block:
            yield child
            yield from _statements(child)


class _Bundle(NamedTuple):
    """The code of one model or function of a user's."""

    sources: Mapping[str, str]
    files: Mapping[str, str]
    folders: Sequence[str]

    def includes(self, other: "_Bundle") -> bool:
        same_code = other.sources.items() <= self.sources.items() and other.files.items() <= self.files.items()
        return same_code and other.folders[:1] == self.folders[:1]

    def paths(self) -> dict[str, str]:
        """Each module's `__file__`: where it was found, or beside a copy of the declared files if they differ there."""
        first, *others = map(Path, self.folders or [""])
        if not all(_holds(first / name, content) for name, content in self.files.items()):
            first = _unpack(self.files)
        return {
            file: str(next((other / file for other in others if (other / file).is_file()), first / file))
            for file in self.sources
        }


class _Carried(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports a user's modules from their text."""

    def __init__(self) -> None:
        self.bundles: list[_Bundle] = []
        self.paths: dict[str, str] = {}
        """By relative path."""
        self.texts: dict[str, str] = {}
        """By `__file__`."""

    def carry(self, bundle: _Bundle) -> None:
        self.forget(bundle.sources)
        self.bundles.append(bundle)
        self.paths |= bundle.paths()
        self.texts |= {self.paths[file]: text for file, text in bundle.sources.items()}
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def forget(self, files: Collection[str]) -> None:
        """Drop any version of these modules, and the bundles that hold one."""
        outdated = [bundle for bundle in self.bundles if bundle.sources.keys() & files]
        self.bundles = [bundle for bundle in self.bundles if bundle not in outdated]
        gone = {*files, *(file for bundle in outdated for file in bundle.sources)}
        self.paths = {file: path for file, path in self.paths.items() if file not in gone}
        for file in gone:
            parts = Path(file).with_suffix("").parts
            for depth in range(1, len(parts) + 1):
                sys.modules.pop(".".join(parts[:depth]), None)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        folder = name.replace(".", "/") + "/"
        if any(file == module_files(name)[1] or file.startswith(folder) for file in self.paths):
            return importlib.util.spec_from_loader(name, self)
        return None

    def get_filename(self, name: str) -> str:
        package, module = module_files(name)
        return self.paths.get(module) or self.paths.get(package) or package  # a folder without __init__.py

    def get_data(self, path: str) -> bytes:
        if path in self.texts or path.endswith("__init__.py"):
            return self.texts.get(path, "").encode()
        return Path(path).read_bytes()


def _holds(path: Path, content: str) -> bool:
    return path.is_file() and path.read_bytes() == base64.b64decode(content)


def _unpack(files: Mapping[str, str]) -> Path:
    """A temporary copy of the model's folder, as deep as the names need that start with `..`."""
    top = Path(tempfile.mkdtemp(prefix="ozonelab-files-"))
    atexit.register(shutil.rmtree, top, ignore_errors=True)
    folder = top.joinpath(*["_"] * max(Path(name).parts.count("..") for name in files))
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if not Path(name).is_absolute():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(base64.b64decode(content))
    return folder


_CARRIED = _Carried()
forget = _CARRIED.forget


def load(path: str, sources: Mapping[str, str] = {}, files: Mapping[str, str] = {}, folders: Sequence[str] = ()) -> Any:
    """The object at `module:name`. A user's modules come from `sources`, in place of any earlier version."""
    bundle = _Bundle(sources, files, tuple(folders))
    if sources and not any(carried.includes(bundle) for carried in _CARRIED.bundles):
        _CARRIED.carry(bundle)
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)
