"""Find the files that sources name, and open them as sheets."""

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Self, TypeAlias

import pandas as pd

from ozonelab.data.reading.files import is_data_file, open_sheets
from ozonelab.data.reading.headers import header_finder
from ozonelab.data.reading.sheet import Sheet, from_frame
from ozonelab.data.sources.datasets import DATASETS, fetch
from ozonelab.data.sources.demo import demo
from ozonelab.errors import DataError, unknown
from ozonelab.home import user_path
from ozonelab.spec.data import DataSettings, Layout

Source: TypeAlias = str | Path | pd.DataFrame


@dataclass(frozen=True, repr=False)
class CarriedFile:
    """A file for a worker, which does not see our disk."""

    name: str
    parent: str
    content: bytes


@dataclass(frozen=True)
class Input:
    content: Path | CarriedFile | pd.DataFrame
    required: bool = True
    """False for a file that was only found in a folder, and so may be a note."""
    credit: str = ""

    @property
    def name(self) -> str:
        return "the DataFrame" if isinstance(self.content, pd.DataFrame) else self.content.name

    def size(self) -> int | None:
        """Its bytes, if it is a file that can be read."""
        if isinstance(self.content, Path) and self.content.is_file() and os.access(self.content, os.R_OK):
            return self.content.stat().st_size
        return None

    def carried(self) -> Self:
        assert isinstance(self.content, Path)
        try:
            content = self.content.read_bytes()
        except OSError as error:
            raise DataError(f"{self.name}: cannot be read ({error.strerror}).") from error
        return replace(self, content=CarriedFile(self.name, parent_name(self.content), content))

    def layout(self, settings: DataSettings) -> Layout:
        given = settings.model_dump(include=set(Layout.model_fields))
        for pattern, layout in settings.files.items():
            if matches(self.name, pattern):
                given |= layout.model_dump(exclude_defaults=True)
        return Layout.model_construct(**given)

    def sheets(self, layout: Layout) -> Iterator[Sheet]:
        if isinstance(self.content, Path):
            yield from _sheets(self.content, parent_name(self.content), layout)
        elif isinstance(self.content, CarriedFile):
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, self.name)
                path.write_bytes(self.content.content)
                yield from _sheets(path, self.content.parent, layout)
        else:
            yield from_frame(self.content)


def _sheets(path: Path, parent: str, layout: Layout) -> Iterator[Sheet]:
    for sheet in open_sheets(path, header_finder(layout.time), layout.encoding):
        sheet.parent = sheet.parent or parent
        yield sheet


def parent_name(file: Path) -> str:
    """The name of a file's folder, which may be that of its station."""
    return file.resolve().parent.name


def matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatch(name, pattern)


def data_set(source: Source) -> str | None:
    """The data set that a source names, unless there is such a path."""
    if isinstance(source, pd.DataFrame) or str(source).lower() not in DATASETS or Path(source).exists():
        return None
    return str(source).lower()


def find_inputs(sources: Sequence[Source]) -> list[Input]:
    inputs = []
    for source in sources:
        if isinstance(source, pd.DataFrame):
            inputs.append(Input(source))
        elif name := data_set(source):
            credit = f"{name}: {DATASETS[name].source}. Licence: {DATASETS[name].licence}."
            contents = [demo().table, demo().stations] if name == "demo" else fetch(name)
            inputs += [Input(content, credit=credit) for content in contents if content is not None]
        else:
            inputs += [Input(path, path == user_path(source)) for path in _find_files(source)]
    return inputs


def _find_files(source: str | Path) -> list[Path]:
    path = user_path(source)
    # A glob may be absolute, which Path.glob does not allow.
    found = [path] if path.exists() else [Path(match) for match in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not found or not str(source):
        hint = "" if path.suffix or len(path.parts) != 1 else f" It is also an {unknown('data set', source, DATASETS)}"
        raise DataError(f"no file or folder matches '{source}'.{hint}")
    files = []
    for match in found:
        if match.is_dir():
            files += sorted(
                file for file in match.rglob("*") if is_data_file(file.relative_to(match)) and file.is_file()
            )
        elif match == path or is_data_file(Path(match.name)):
            files.append(match)
    if not files:
        raise DataError(f"'{source}' holds no CSV, Excel or Parquet file.")
    return list(dict.fromkeys(files))
