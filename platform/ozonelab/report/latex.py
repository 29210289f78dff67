"""A table as LaTeX that compiles with pdflatex in a plain article, with no package, and stays inside its margins."""

import math
import re
import textwrap
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

# In points, for \footnotesize in an article of 10 points.
PAGE_WIDTH, PADDING = 340, 8
NAME_WIDTH, TEXT_WIDTH = 95, 130  # a wider cell wraps, among the columns that name a row and among the others
LINES_PER_PAGE = 48

_GREEK = {
    "α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "ζ": "zeta", "η": "eta", "θ": "theta",
    "ι": "iota", "κ": "kappa", "λ": "lambda", "μ": "mu", "ν": "nu", "ξ": "xi", "π": "pi", "ρ": "rho", "σ": "sigma",
    "ς": "varsigma", "τ": "tau", "υ": "upsilon", "φ": "phi", "χ": "chi", "ψ": "psi", "ω": "omega", "Γ": "Gamma",
    "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Ξ": "Xi", "Π": "Pi", "Σ": "Sigma", "Φ": "Phi", "Ψ": "Psi", "Ω": "Omega",
}  # fmt: skip
_MATH = (
    {letter: "\\" + name for letter, name in _GREEK.items()}
    | {"µ": r"\mu", "²": "^2", "³": "^3", "°": r"^\circ"}
    | {"≤": r"\leq", "≥": r"\geq", "≈": r"\approx", "±": r"\pm", "×": r"\times", "·": r"\cdot", "−": "-"}
    | {"<": "<", ">": ">", "|": "|", "→": r"\to", "∞": r"\infty"}
    | {digit: f"_{value}" for value, digit in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)
_LETTERS = {"ı": "i", "ß": "ss", "ø": "o", "Ø": "O", "ł": "l", "Ł": "L", "æ": "ae", "Æ": "AE", "œ": "oe", "Œ": "OE"}
SYMBOLS = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # after \\ these would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "–": "--", "—": "---"}
    | {"‘": "`", "’": "'", "“": "``", "”": "''", "…": r"\dots{}"}
    | {letter: rf"\{name}{{}}" for letter, name in _LETTERS.items()}
    | dict(zip("οΑΒΕΖΗΙΚΜΝΟΡΤΥΧ", "oABEZHIKMNOPTYX", strict=True))  # Greek letters that look like Latin ones
    | {character: f"${command}$" for character, command in _MATH.items()}
)
ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)


@cache
def _known(character: str) -> str | None:
    if character in SYMBOLS or character.isascii():
        return SYMBOLS.get(character, character if character.isprintable() else " ")
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if not (letter.isalpha() and (letter.isascii() or letter in SYMBOLS)):
        return None
    if not letter.isascii():
        return SYMBOLS[letter]  # Greek does without its accents
    for accent in accents:
        if accent in ACCENTS:  # the default fonts lack others, such as the ogonek
            letter = rf"\{ACCENTS[accent]}{{{letter}}}"
    return letter


@cache
def _escaped(character: str) -> str:
    return _known(character) or rf"\ifdefined\Umathchar {character}\else{{[}}{ord(character):04X}{{]}}\fi{{}}"


def escaped(text: str) -> str:
    """What pdflatex has no font for, such as Chinese, shows as its code point there, and as itself in other engines."""
    return "".join(map(_escaped, text))


@cache
def _character_width(character: str) -> float:
    if _known(character) is None:
        return 32
    if character in " .,:;'iljI()[]-":
        return 3.4
    if character.isdigit():
        return 4.3
    if character in "W—…ÆŒ∞→":
        return 9
    return 4.8 if character.isascii() and character.islower() and character not in "mw" else 7.8


def _width(text: str) -> float:
    """A generous estimate."""
    return sum(map(_character_width, text))


@dataclass
class _Column:
    alignment: str
    width: float
    header: str
    cells: list[str]
    lines: list[int]  # that each cell takes

    @classmethod
    def of(cls, texts: list[str], is_number: bool, most: float) -> "_Column":
        header, *cells = texts
        alignment = "r" if is_number else "l"
        width = min(max(map(_width, cells), default=0), most)
        parts = textwrap.wrap(header, max(int(width / 5), 8), break_long_words=False, break_on_hyphens=False) or [""]
        width = max(width, *map(_width, parts))
        stacked = r"\\".join(map(escaped, parts))
        if len(parts) > 1:
            stacked = rf"\begin{{tabular}}[b]{{@{{}}{alignment}@{{}}}}{stacked}\end{{tabular}}"
        lines = [1 if _width(cell) <= width else math.ceil(1.3 * _width(cell) / width) for cell in cells]
        return cls(alignment, width + PADDING, stacked, [_cell(cell, width) for cell in cells], lines)


def _breakable(word: str, width: float) -> str:
    """A word that is too long may break after an underscore or a hyphen, or else anywhere."""
    if _width(word) <= width:
        return escaped(word)
    parts = re.findall(r"[^_-]+[_-]?|.", word)
    if max(map(_width, parts)) > width:
        parts = list(word)
    return r"\allowbreak{}".join(map(escaped, parts))


def _cell(text: str, width: float) -> str:
    if _width(text) <= width:
        return escaped(text)
    words = (_breakable(word, width) for word in text.split())
    return rf"\parbox[t]{{{math.ceil(width)}pt}}{{\raggedright {' '.join(words)}\strut}}"


def _side_by_side(columns: list[_Column], names: int) -> Iterator[list[_Column]]:
    """As many columns as fit on a line, each time after the first `names`."""
    group = columns[:names]
    for column in columns[names:]:
        if len(group) > names and sum(one.width for one in group) + column.width > PAGE_WIDTH:
            yield group
            group = columns[:names]
        group.append(column)
    yield group


def _pages(columns: list[_Column]) -> Iterator[list[int]]:
    rows: list[int] = []
    used = 0
    for row, lines in enumerate(map(max, zip(*(column.lines for column in columns), strict=True))):
        if rows and used + lines > LINES_PER_PAGE:
            yield rows
            rows, used = [], 0
        rows.append(row)
        used += lines
    yield rows


def latex(text: list[list[str]], numeric: list[bool], names: int) -> str:
    """`text` is the header and the rows. A table that is too wide or long becomes several, which repeat its names."""
    texts = [list(column) for column in zip(*text, strict=True)]
    columns = [_Column.of(own, is_number, TEXT_WIDTH) for own, is_number in zip(texts, numeric, strict=True)]
    # The names must leave room for the widest other column. Narrow ones take their share first.
    room = PAGE_WIDTH - max((column.width for column in columns[names:]), default=0)
    for done, at in enumerate(sorted(range(names), key=lambda at: columns[at].width)):
        columns[at] = _Column.of(texts[at], numeric[at], min(NAME_WIDTH, room / (names - done) - PADDING))
        room -= columns[at].width
    lines = [r"{\footnotesize\setlength{\tabcolsep}{4pt}"]
    for group in _side_by_side(columns, names):
        for rows in _pages(group):
            lines.append(rf"\noindent\begin{{tabular}}{{{''.join(column.alignment for column in group)}}}")
            lines += [r"\hline", " & ".join(column.header for column in group) + r" \\", r"\hline"]
            lines += [" & ".join(column.cells[row] for column in group) + r" \\" for row in rows]
            lines += [r"\hline", r"\end{tabular}\par\medskip"]
    return "\n".join([*lines, "}", ""])
