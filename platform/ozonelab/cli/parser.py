"""The command line's parser. Each group of commands adds its own."""

import argparse

from ozonelab import __version__
from ozonelab.cli import bundle, cluster, data, experiments, launches, operations, scoring


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ozonelab",
        description="Find out which ground-level ozone model to trust at your stations.",
        epilog="Start with: ozonelab run bagged_rf",
    )
    parser.add_argument("--version", action="version", version=__version__)
    parser.set_defaults(command=lambda _: parser.print_help())
    top = parser.add_subparsers(title="commands", metavar="COMMAND")
    for module in experiments, launches, data, scoring, operations, bundle, cluster:
        module.register(top)
    return parser
