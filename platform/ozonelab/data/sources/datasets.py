"""Data sets that can be asked for by name."""

import csv
import sys
from dataclasses import dataclass
from pathlib import Path

from ozonelab.errors import DataError
from ozonelab.home import home


@dataclass(frozen=True)
class Dataset:
    summary: str
    source: str
    licence: str
    address: str = ""
    """What the paths of its files, which checksums.csv lists, are relative to."""


DATASETS = {
    "demo": Dataset(
        "3 simulated stations, hourly, 3 years, with weather, pollutants and forecasts", "simulated", "MIT"
    ),
    "beijing": Dataset(
        "12 stations, hourly, March 2013 to February 2017, with weather and pollutants",
        "Beijing Municipal Environmental Monitoring Center; S. Chen, UCI data set 501, doi:10.24432/C5RK5G",
        "CC BY 4.0",
        "https://raw.githubusercontent.com/Peiris94-dev/Beijing-Multi-Site-Air-Quality-Analysis/"
        "0aa46c055fcca7da49ebac9329435ffe674b74c3/",
    ),
    "istanbul": Dataset(
        "8 stations, hourly, 2015 to 2019, with weather and NOx; gaps were filled and are not marked",
        "the authors of the 48-hour forecasting study, github.com/nbehzad/air-quality2",
        "none stated",
        "https://raw.githubusercontent.com/nbehzad/air-quality2/52e2edc934cdf0f3a0271fb7944bc35e0391b542/data/",
    ),
    "jaipur": Dataset(
        "3 stations, every 15 minutes, 2025, with weather and pollutants",
        "Rajasthan State Pollution Control Board through CPCB, github.com/aditya-k-sharma1054/JaiAQI",
        "none stated",
        "https://raw.githubusercontent.com/aditya-k-sharma1054/JaiAQI/"
        "9258f214437af7cdfd947314f791b7d3ba30832c/data/raw/",
    ),
    "california": Dataset(
        "4 national parks, hourly, 2010 to 2018, ozone only",
        "US National Park Service",
        "none stated; users should acknowledge the National Park Service",
        "https://raw.githubusercontent.com/ToddMitchellGH/National-Park-Service-Ozone/"
        "8d2d0a62dc126c66ecd52cff242b790d98d58b8d/Data/",
    ),
    "mexico": Dataset(
        "Mexico City, 36 stations, hourly, 2015 to 2017, with weather, NO2 and coordinates",
        "Mexico City's RAMA and REDMET networks, github.com/JAlberto9/Contaminacion_CDMX",
        "none stated",
        "https://raw.githubusercontent.com/JAlberto9/Contaminacion_CDMX/3b81fad3935ea802ec68941e11a2678de236b831/",
    ),
}


def fetch(name: str) -> list[Path]:
    """The files of a public data set, downloaded on first use."""
    with Path(__file__).with_name("checksums.csv").open(encoding="utf-8") as listing:
        checksums = {row["file"]: row["sha256"] for row in csv.DictReader(listing) if row["dataset"] == name}
    return download(DATASETS[name].address, checksums, home() / "data" / name)


def download(address: str, checksums: dict[str, str], folder: Path) -> list[Path]:
    """Fetch those files that the folder lacks or holds damaged."""
    import pooch

    pooch.get_logger().setLevel("ERROR")
    local = {file: folder / Path(file).name for file in checksums}
    wanted = [
        file for file, path in local.items() if not path.is_file() or pooch.file_hash(str(path)) != checksums[file]
    ]
    for number, file in enumerate(wanted):
        print(f"Downloading {local[file].name} ({number + 1} of {len(wanted)})", file=sys.stderr)
        downloader = pooch.HTTPDownloader(progressbar=sys.stderr.isatty(), timeout=15)
        try:
            pooch.retrieve(address + file, checksums[file], local[file].name, folder, downloader=downloader)
        except (OSError, ValueError) as error:
            cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
            addresses = "".join(f"\n  {address}{name}" for name in wanted[number:])
            raise DataError(
                f"could not download {file} ({cause}). Fetch these files and put them in {folder}:{addresses}"
            ) from error
    return list(local.values())
