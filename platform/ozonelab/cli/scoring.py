"""The command that scores forecasts made elsewhere."""

import sys
from argparse import Namespace
from pathlib import Path

import ozonelab
from ozonelab.cli import printed_results
from ozonelab.cli.options import Commands, add, settings
from ozonelab.home import home


def register(top: Commands) -> None:
    score_parser = add(
        top, "score", score, "judge forecasts that were made elsewhere", "--unit", "--standard", "--csv", "--set"
    )
    score_parser.add_argument("file", metavar="FILE", help="a table with time, observed and predicted")
    score_parser.add_argument("--out", metavar="FILE", help="where to save the report (default: under OZONELAB_HOME)")


def score(options: Namespace) -> None:
    scored = ozonelab.score(options.file, options.unit, options.standard, settings(options))
    report = scored.write_report(options.out or home() / "reports" / f"score_{Path(options.file).stem}.html")
    if options.csv:
        printed_results.results(scored.results, csv=True)
        printed_results.caveats(scored.results)
    else:
        printed_results.leaderboard(scored.comparison.leaderboard, scored.results, scored.finding)
    printed_results.problems(scored.results)
    print(f"Report: {report}", file=sys.stderr if options.csv else sys.stdout)
