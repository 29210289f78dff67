"""Read a text file as a sheet: find its separator and header, and split its rows."""

import csv
import functools
import itertools
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ozonelab.data.conversions import find_unit
from ozonelab.data.reading.headers import is_dated, is_value
from ozonelab.data.reading.sheet import HEAD_ROWS, HeaderFinder, HeaderRow, Rows, Sheet, header_of, transposed
from ozonelab.errors import DataError
from ozonelab.spec.encoding import detect_encoding, is_guess

_HEAD_BYTES = 8_000_000
_SEPARATORS = "\t;|,"  # Of two that fit, the rarer in text is the likelier.
_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n)?")
_QUOTED_LINE = re.compile(r'"((?:[^"]|"")*)"[;,\t ]*')
# Between spaces: quoted text, a date with its time of day, or a word with the unit that follows it.
_WORD = r'"[^"]*"|{}\S+(?: [(\[][^)\]]*[)\]])?'
_DATE_AND_CLOCK = r"\d+[-/.]\w+[-/.]\d+ +\d\d?:\d\d\S*(?: [AaPp][Mm]\b| [A-Z]{1,3}[TCZ]\b)?|"


def read_text(path: Path, find_header: HeaderFinder, encoding: str | None) -> Sheet:
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if len(head) == _HEAD_BYTES:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) // 2 * 2]
    used = encoding or detect_encoding(head)
    if used is None:
        raise DataError("is damaged, or is not text in a usual encoding (data.encoding).")
    lines = _first_lines(head.decode(used))
    if re.match(r'\s*(<(!doctype|html|table|\?xml|meta)|\[?\s*\{\s*")', "".join(lines[:5]), re.IGNORECASE):
        raise DataError("is a web page, XML or JSON, not a table. Save or download it as CSV or as a workbook.")
    separated = _separated(lines, find_header)
    if rewrite := _unquoting(lines) or _splitting_at_spaces(lines, *separated[1:]):
        with tempfile.TemporaryDirectory() as folder, path.open(encoding=used) as source:
            plain = Path(folder, path.name)
            with plain.open("w", encoding="utf-8") as out:
                out.writelines(rewrite(line.strip("\ufeff\n")) + "\n" for line in source)
            sheet = _delimited(plain, "utf-8", *_separated([rewrite(line) for line in lines], find_header))
    else:
        sheet = _delimited(path, used, *separated)
    sheet.encoding = used if encoding is None and is_guess(used) else ""
    return sheet


def _first_lines(text: str) -> list[str]:
    found = itertools.islice(_LINE.finditer(text.lstrip("\ufeff")), HEAD_ROWS)
    lines = [line[1] for line in found if line[0]]
    if not any(line.strip() for line in lines):
        raise DataError("is empty.")
    return lines


def _unquoting(lines: list[str]) -> Callable[[str], str] | None:
    """A spreadsheet that took each line for one cell has saved it in quotes."""

    def unquote(line: str) -> str:
        return match[1].replace('""', '"') if (match := _QUOTED_LINE.fullmatch(line)) else line

    quoted = [line for line in lines if unquote(line) != line and any(mark in unquote(line) for mark in _SEPARATORS)]
    return unquote if any(is_dated(re.split(f'[{_SEPARATORS}"]', line)) for line in quoted) else None


def _splitting_at_spaces(lines: list[str], rows: Rows, found: HeaderRow) -> Callable[[str], str] | None:
    """For text whose columns are set apart by spaces alone, what turns a line into one with tabs."""
    if found.present and len(rows[found.title_rows]) > 1 and _usual_width(rows[found.title_rows + 1 :]) != 1:
        return None
    for pattern in (_WORD.format(""), _WORD.format(_DATE_AND_CLOCK)):
        rows = [re.findall(pattern, line) for line in lines]
        width = _usual_width([row for row in rows if is_dated(row)])
        start = next((at for at, row in enumerate(rows) if len(row) == width and is_dated(row)), 0)
        headers = [
            at for at, row in enumerate(rows[:start]) if len(row) == width and sum(map(_is_unit, row)) < width / 2
        ]
        if width > 1 and headers:
            return functools.partial(_with_tabs, pattern=pattern, width=width, title=lines[: headers[-1]])
    return None


def _is_unit(word: str) -> bool:
    return find_unit(word) is not None


def _with_tabs(line: str, pattern: str, width: int, title: list[str]) -> str:
    words = re.findall(pattern, line)
    if line in title:
        return line.replace("\t", " ")
    if len(words) < width and is_dated(words) and sum(map(is_value, words)) > 1:
        raise DataError(
            f"has a row with too few values to tell which is missing: '{line[:80]}'. Fill each gap with NA."
        )
    return "\t".join(words)


def _usual_width(rows: Rows) -> int:
    widths = Counter(len(row) for row in rows if any(row))
    return max(widths, key=widths.__getitem__, default=0)


def _separated(lines: list[str], find_header: HeaderFinder) -> tuple[str, Rows, HeaderRow]:
    """The separator under which a header names the time, or else the rows are most regular."""
    options = []
    for separator in [mark for mark in _SEPARATORS if any(mark in line for line in lines)] or [","]:
        rows = [_split(line, separator) for line in lines]
        found = find_header(rows)
        width = len(rows[found.title_rows])
        regular = sum(len(row) == width for row in rows[found.title_rows :]) if width > 1 else 0
        options.append((width if found.names_time else 0, regular, separator, rows, found))
    return max(options, key=lambda option: option[:2])[2:]


def _split(line: str, separator: str) -> list[str]:
    return [entry.strip() for entry in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _delimited(path: Path, encoding: str, separator: str, rows: Rows, found: HeaderRow) -> Sheet:
    header, skipped = header_of(rows, found), found.title_rows + found.present
    sheet = Sheet(path.name, path.stem, header, transposed([], len(header)), rows[: found.title_rows])
    sheet.separator = separator
    if not any(map(any, rows[skipped:])):
        return sheet
    names = [str(number) for number in range(len(header))]
    ragged: list[str] = []

    def keep(row: Any) -> str:
        ragged.append(row.text)
        return "skip"

    batches = pyarrow.csv.open_csv(
        path,
        # One thread keeps the ragged rows in order.
        pyarrow.csv.ReadOptions(column_names=names, skip_rows=skipped, encoding=encoding, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True, invalid_row_handler=keep),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    # In large chunks, each column's memory can be handed back once it is converted.
    parts = [batches.schema.empty_table()]
    while some := list(itertools.islice(batches, 100)):
        parts.append(pa.Table.from_batches(some).combine_chunks())
    table = pa.concat_tables(parts)
    if any(_spans_rows(text, separator) for text in [*ragged, *_long_entries(table)]):
        raise DataError("has a quotation mark that is never closed, so its rows run together. Remove the mark.")
    extra = [_split(text, separator) for text in ragged]
    fitting = transposed([row for row in extra if not any(row[len(header) :])], len(header))
    sheet.columns = [pa.chunked_array(a.chunks + b.chunks) for a, b in zip(table.columns, fitting, strict=True)]
    sheet.overlong = tuple(separator.join(row) for row in extra if any(row[len(header) :]))
    return sheet


def _spans_rows(text: str, separator: str) -> bool:
    later = text.splitlines()[1:]
    return len(later) > 3 or any(separator in line and is_dated(line.split(separator)) for line in later)


def _long_entries(table: pa.Table) -> Iterator[str]:
    for column in table.columns:
        if pc.any(long := pc.greater(pc.binary_length(column), 100)).as_py():
            yield from pc.unique(column.filter(long)).to_pylist()
