"""Each shape of table under unknown headers: pasting the mapping from the message reads it right."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from ozonelab.cli.main import main
from ozonelab.data.load import load
from ozonelab.errors import DataError
from ozonelab.spec.loading import load_experiment

TIMES = pd.date_range("2024-06-05", periods=24 * 10, freq="h", unit="us")
DAYS, HOURS = TIMES.strftime("%d.%m.%Y"), TIMES.hour.to_numpy()
_RANDOM = np.random.default_rng(0)
_SUN = np.cos((HOURS - 15) * np.pi / 12)
OZONE = {
    name: (level + 30 * _SUN + _RANDOM.normal(0, 4, len(TIMES))).round(1)
    for name, level in (("Aa", 60), ("Bb", 70), ("Cc", 55))
}
NO2, WARMTH = (12 - 6 * _SUN + _RANDOM.normal(0, 1, len(TIMES))).round(1), (20 + 4 * _SUN).round(1)
LONG = pd.concat(
    pd.DataFrame({"Kde": name, "Co?": what, "Kdy": DAYS, "Hod": HOURS + 1, "Kolik": values})
    for name in OZONE
    for what, values in ((31, NO2), (47, OZONE[name]))
).rename(columns={"Co?": "Latka"})
ONE = {"Aa": OZONE["Aa"]}


def by_day(names, long=LONG):
    table = long.pivot(index=["Kde", "Latka", "Kdy"], columns="Hod", values="Kolik")
    return table.set_axis(list(names), axis="columns").reset_index()


def with_flags(table, good):
    columns = {name: table[name] for name in table.columns[:3]}
    for name in table.columns[3:]:
        columns |= {name: table[name], f"p{name}": good}
    return pd.DataFrame(columns)


def csv(table, **options):
    return pd.DataFrame(table).to_csv(index=False, **options)


WIDE = {"Kdy": TIMES, "K1": NO2, "K2": OZONE["Aa"], "K3": WARMTH}
WORDS = [*(f"{letter}x" for letter in "abcdefghijklmnopqrstuvwx")]
OZONE_ROWS = LONG[LONG["Latka"] == 47]
NAMED = LONG.replace({"Latka": {31: "NO2", 47: "O3"}})
END = TIMES + pd.Timedelta(hours=1)
LAYOUTS = {
    "wide": (csv(WIDE), ONE),
    "no header": (csv(WIDE, header=False), ONE),
    "spaces": (pd.DataFrame(WIDE).to_string(index=False), ONE),
    "long": (csv(NAMED, sep=";", decimal=","), OZONE),
    "codes": (csv(LONG), OZONE),
    "a column per station": (csv({"Kdy": DAYS, "Hod": HOURS + 1} | OZONE), OZONE),
    "a known time and a column per station": (csv({"date": TIMES} | OZONE), OZONE),
    "numbered hours": (csv(by_day((f"{hour:02}" for hour in range(24)), NAMED)), OZONE),
    "numbered hours and a known date": (csv(by_day(range(1, 25)).rename(columns={"Kdy": "date"})), OZONE),
    "hours under any names": (csv(by_day(WORDS)), OZONE),
    "hours of one variable": (csv(by_day(WORDS, OZONE_ROWS).drop(columns="Latka")), OZONE),
    "hours with flags": (csv(with_flags(by_day(f"U{hour}" for hour in range(1, 25)), "J")), OZONE),
    "hours with marks": (csv(by_day(WORDS, NAMED.assign(Kolik=NAMED["Kolik"].astype(str) + "J"))), OZONE),
    "ranges": (csv({"Kdy": END.date, "Hod": [f"{h}:00 - {(h + 1) % 24}:00" for h in HOURS], "K2": OZONE["Aa"]}), ONE),
    "parts with month names": (csv({"R": 2024, "M": "June", "D": TIMES.day, "H": HOURS, "K2": OZONE["Aa"]}), ONE),
    "a zone's abbreviation": (csv(WIDE | {"Kdy": END.strftime("%Y-%m-%d %H:%M CEST")}), ONE),
    "several header rows": (
        ",Aa,Aa,Bb,Bb\n,K1,K2,K1,K2\n,ppb,ppb,ppb,ppb\nKdy,mean,mean,mean,mean\n"
        + csv(dict(enumerate([TIMES, NO2, OZONE["Aa"], NO2, OZONE["Bb"]])), header=False),
        {name: OZONE[name] for name in ("Aa", "Bb")},
    ),
}


def message_for(path):
    with pytest.raises(DataError) as caught:
        load([path])
    return str(caught.value)


def follow(message, path, tmp_path):
    (tmp_path / "mapping.yaml").write_text(re.search(r"(?ms)^data:$.*?(?=^or add)", message)[0], encoding="utf-8")
    return load([path], load_experiment(tmp_path / "mapping.yaml").data).table


def assert_ozone(table, expected):
    found = table.pivot(index="time", columns="station", values="o3")
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected, TIMES), check_names=False, check_freq=False)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_mapping_in_the_message_gives_the_right_reading(tmp_path, layout):
    text, expected = LAYOUTS[layout]
    (path := tmp_path / "Aa.csv").write_text(text)
    assert_ozone(follow(message_for(path), path, tmp_path), expected)


def test_a_folder_whose_file_names_give_the_variables(tmp_path):
    (folder := tmp_path / "data").mkdir()
    for name, columns in (("2024_ozon", OZONE), ("2024_NO2", dict.fromkeys(OZONE, NO2)), ("2024_X7", OZONE)):
        (folder / f"{name}.csv").write_text(csv({"Kdy": TIMES} | columns))
    table = follow(message_for(folder), folder, tmp_path)
    assert_ozone(table, OZONE)
    assert (list(table)[3:], table["no2"].tolist()) == (["no2", "x7"], [*NO2] * 3)


def test_one_odd_file_in_a_folder_is_not_skipped(tmp_path):
    (folder := tmp_path / "data").mkdir()
    (folder / "Aa.csv").write_text(csv(WIDE))
    (folder / "Bb.csv").write_text(csv({"time": TIMES, "o3": OZONE["Bb"]}))
    assert_ozone(follow(message_for(folder), folder, tmp_path), {name: OZONE[name] for name in ("Aa", "Bb")})


def test_the_message_shows_the_header_and_its_options_work(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("A title\n\n" + LAYOUTS["numbered hours"][0])
    message = message_for(path)
    assert re.search(r"below 2 title rows.*\n +Kde +\| Latka +\| Kdy +\| 00 .*\n +Aa +\| NO2 ", message)
    main(["data", "show", str(path), *shlex.split(re.search(r"--set .*", message)[0])])
    assert "720 values" in capsys.readouterr().out


def test_no_mapping_is_offered_where_nothing_looks_like_ozone(tmp_path):
    (path := tmp_path / "a.csv").write_text(csv({"time": TIMES, "no2": NO2, "K1": NO2}))
    assert "--set" not in message_for(path)
