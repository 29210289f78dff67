"""Put the finding, the charts and the tables on one page that needs no network."""

import json
import re
from typing import Any

import pandas as pd
from plotly.offline import get_plotlyjs

from ozonelab.evaluation.comparison import Comparison
from ozonelab.evaluation.launch import LaunchResults
from ozonelab.report import formats
from ozonelab.report.contents import METHOD, REMARKS, SECTIONS, Item
from ozonelab.report.figure import TEMPLATE, plain
from ozonelab.report.finding import headlines, limitations, scope
from ozonelab.report.view import View

ROWS_SHOWN, LIMITATIONS_SHOWN = 200, 10


def render(launch: LaunchResults, comparison: Comparison) -> str:
    """The report as HTML."""
    view = View(launch, comparison)
    sections = {title: [block for item in items if (block := _block(item, view))] for title, items in SECTIONS.items()}
    remarks = {
        title: [text for remark in made if (text := remark(view))]
        for title, made in REMARKS.items()
        if len(comparison.losses.days)
    }
    return formats.template("page.html").render(
        launch=launch,
        finding=headlines(launch, comparison),
        scope=scope(view),
        limitations=limitations(view),
        limitations_shown=LIMITATIONS_SHOWN,
        sections={name: blocks for name, blocks in sections.items() if blocks or remarks.get(name) or name == METHOD},
        remarks=remarks,
        method=METHOD,
        colours={model: style["colour"] for model, style in view.styles.items()}
        | {label: view.colour(label) for label in view.board.index},
        template=TEMPLATE,
        plotly=get_plotlyjs(),
    )


def _block(item: Item, view: View) -> dict[str, Any] | None:
    """What the page's template needs to show one chart or table, if it applies."""
    made = item.make(view)
    if not len(made):
        return None
    block = {"item": item, "id": re.sub(r"\W+", "-", item.title.lower()).strip("-")}
    if isinstance(made, pd.DataFrame):
        text = formats.shown(made, item.p_values)
        content = json.loads(made.to_json(orient="split", index=False, double_precision=15, date_format="iso"))
        return block | {
            "header": text[0],
            "rows": text[1 : ROWS_SHOWN + 1],
            "total": len(made),
            "right": formats.numeric(made),
            "packed": formats.packed({"title": item.title} | content | formats.exports(made, text)),
        }
    views = [plain(chart) | {"choice": choice, "note": chart.get("note", "")} for choice, chart in made.items()]
    return block | {
        "choices": list(made),
        "first": views[0],
        "packed": formats.packed({"title": item.title, "views": views}),
    }
