"""Air-quality indices: ozone's categories and their official colours. docs/standards.md gives the sources."""

import math
from dataclasses import dataclass, replace

from ozonelab.standards.daily import Measure


@dataclass(frozen=True)
class Category:
    name: str
    colour: str
    up_to: float = math.inf  # the highest value that is still in it


@dataclass(frozen=True)
class Index:
    """Categories from the cleanest to the worst, by a daily value in `unit`."""

    name: str
    measure: Measure
    unit: str
    categories: tuple[Category, ...]

    def converted(self, unit: str, factor: float) -> "Index":
        categories = tuple(replace(category, up_to=category.up_to * factor) for category in self.categories)
        return replace(self, unit=unit, categories=categories)


EUROPEAN = Index(
    "European Air Quality Index",
    Measure.MAXIMUM,
    "ug/m3",
    (
        Category("Good", "#50F0E6", 60),
        Category("Fair", "#50CCAA", 100),
        Category("Moderate", "#F0E641", 120),
        Category("Poor", "#FF5050", 160),
        Category("Very poor", "#960032", 180),
        Category("Extremely poor", "#7D2181"),
    ),
)
US = Index(
    "US Air Quality Index",
    Measure.MDA8,
    "ppb",
    (
        Category("Good", "#00E400", 54),
        Category("Moderate", "#FFFF00", 70),
        Category("Unhealthy for sensitive groups", "#FF7E00", 85),
        Category("Unhealthy", "#FF0000", 105),
        Category("Very unhealthy", "#8F3F97", 200),
        Category("Hazardous", "#7E0023"),
    ),
)
CHINA = Index(
    "China's Air Quality Index (HJ 633)",
    Measure.MDA8,
    "ug/m3",
    (
        Category("Excellent", "#00E400", 100),
        Category("Good", "#FFFF00", 160),
        Category("Lightly polluted", "#FF7E00", 215),
        Category("Moderately polluted", "#FF0000", 265),
        Category("Heavily polluted", "#99004C", 800),
        Category("Severely polluted", "#7E0023"),
    ),
)
INDIA = Index(
    "India's National Air Quality Index",
    Measure.MDA8,
    "ug/m3",
    (
        Category("Good", "#00B050", 50),
        Category("Satisfactory", "#92D051", 100),
        Category("Moderately polluted", "#FFFF00", 168),
        Category("Poor", "#FF6500", 208),
        Category("Very poor", "#FF0000", 748),
        Category("Severe", "#C00000"),
    ),
)
