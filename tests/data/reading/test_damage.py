"""Randomly damaged files end in a reading or in a clear error, never in a traceback."""

import contextlib
import random
import re

import pytest
from agency_files import FILES, file_name

from ozonelab.data.load import load
from ozonelab.errors import DataError

_ODD = [
    b"",
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"\x00",
    b"\xff",
    b" ",
    b"-",
    b":",
    b"1e999",
    b"99999",
    b"24:00",
    b"Z",
    b"(",
]
_ODD += ["٣".encode(), b"+02:00", b"time", b"o3", b"latitude", b"issued", b"0"]


def damaged(content, draw):
    for _ in range(draw.randint(1, 3)):
        parts = re.split(draw.choice([rb"(\n)", rb"([,;\n])", rb"(\W)"]), content)
        at, other = draw.randrange(len(parts)), draw.choice(parts)
        parts[at] = draw.choice([b"", other, parts[at] * 2, draw.choice(_ODD), parts[at] + draw.choice(_ODD)])
        content = b"".join(parts[: at + 1] if draw.random() < 0.1 else parts)
    return content


def read_damaged(folder, seeds):
    """The number of damaged files that could still be read."""
    readings = 0
    for seed in seeds:
        draw = random.Random(seed)
        (form, _, _), text = draw.choice(list(FILES.items()))
        (path := folder / file_name(form)).write_bytes(damaged(text.encode(), draw))
        with contextlib.suppress(DataError):
            table = load([path]).table
            assert table["o3"].count() and table["time"].notna().all(), seed
            assert not table.duplicated(["station", "time"]).any(), seed
            readings += 1
    return readings


@pytest.mark.parametrize("count", [40, pytest.param(500, marks=pytest.mark.slow)])
def test_damage_never_crashes_the_reader(tmp_path, count):
    assert count / 10 < read_damaged(tmp_path, range(count, 2 * count)) < count
