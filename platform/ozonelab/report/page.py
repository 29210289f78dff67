"""Put the finding, the charts and the tables on one page that needs no network."""

import base64
import json
import re
import zlib
from importlib.resources import files
from typing import Any

import jinja2
import pandas as pd

from ozonelab.evaluation.comparison import Comparison
from ozonelab.evaluation.launch import Launch
from ozonelab.report import formats
from ozonelab.report.contents import AIR_QUALITY, METHOD, SECTIONS, Item
from ozonelab.report.figure import plain
from ozonelab.report.finding import finding, limitations, missing_scores
from ozonelab.report.view import View

ROWS_SHOWN = 200


def render(launch: Launch, comparison: Comparison) -> str:
    """The report as HTML."""
    view = View(launch, comparison)
    sections = {title: [block for item in items if (block := _block(item, view))] for title, items in SECTIONS.items()}
    notes = {AIR_QUALITY: missing_scores(view) if len(comparison.losses.days) else ""}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("ozonelab.report", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    colours = {model: style["colour"] for model, style in view.styles.items()}
    return templates.get_template("page.html").render(
        launch=launch,
        finding=finding(view),
        limitations=limitations(view),
        sections={title: blocks for title, blocks in sections.items() if blocks or notes.get(title) or title == METHOD},
        notes=notes,
        method=METHOD,
        colours=colours | {label: view.colour(label) for label in view.board.index},
        plotly=(files("plotly") / "package_data" / "plotly.min.js").read_text("utf-8"),
    )


def _block(item: Item, view: View) -> dict[str, Any] | None:
    made = item.make(view)
    if not len(made):
        return None
    block = {"item": item, "id": re.sub(r"\W+", "-", item.title.lower()).strip("-")}
    if isinstance(made, pd.DataFrame):
        text = formats.shown(made)
        table = {
            "header": text[0],
            "rows": text[1 : ROWS_SHOWN + 1],
            "total": len(made),
            "right": formats.numeric(made),
        }
        return block | table | {"packed": _packed(formats.exports(made, text))}
    figures = [plain(chart) | {"note": chart.get("note", "")} for chart in made.values()]
    return block | {"choices": list(made), "height": figures[0]["layout"]["height"], "packed": _packed(figures)}


def _packed(value: object) -> str:
    """Compressed JSON, which the page unpacks only when a chart scrolls into view or a table is saved."""
    return base64.b64encode(zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 3)).decode()
