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
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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


class _Carried(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports a user's modules from their text. Their `__file__` lies beside the files that they declared."""

    def __init__(self) -> None:
        self.sources: dict[str, str] = {}
        self.files: dict[str, str] = {}
        self.folders: list[Path] = []
        self.paths: dict[str, str] = {}

    def carry(self, sources: Mapping[str, str], files: Mapping[str, str], folders: Sequence[str]) -> None:
        """Forget the modules of the last model, and any other version of these."""
        self.sources, self.files, self.folders = dict(sources), dict(files), [*map(Path, folders)] or [Path()]
        if not all(_holds(self.folders[0] / name, content) for name, content in files.items()):
            self.folders[0] = _unpack(files)
        for name, module in list(sys.modules.items()):
            ours = getattr(module, "__dict__", {}).get("__loader__") is self
            if ours or any(file in sources for file in module_files(name)):
                del sys.modules[name]
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        folder = name.replace(".", "/") + "/"
        if any(file == module_files(name)[1] or file.startswith(folder) for file in self.sources):
            return importlib.util.spec_from_loader(name, self)
        return None

    def get_filename(self, name: str) -> str:
        package, module = module_files(name)
        file = module if module in self.sources else package
        folder = next((one for one in self.folders[1:] if (one / file).is_file()), self.folders[0])
        self.paths[str(folder / file)] = file
        return str(folder / file)

    def get_data(self, path: str) -> bytes:
        return self.sources.get(self.paths[path], "").encode() if path in self.paths else Path(path).read_bytes()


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


def load(path: str, sources: Mapping[str, str] = {}, files: Mapping[str, str] = {}, folders: Sequence[str] = ()) -> Any:
    """The object at `module:name`. A user's modules come from `sources`, in place of any earlier version."""
    if not (sources.items() <= _CARRIED.sources.items() and files.items() <= _CARRIED.files.items()):
        _CARRIED.carry(sources, files, folders)
    module, _, name = path.partition(":")
    return getattr(importlib.import_module(module), name)
