"""The commands that save a launch for a reviewer, and repeat it."""

from argparse import Namespace

from ozonelab.cli import output
from ozonelab.cli.options import Commands, add, positive

_SHOWN = 20


def register(top: Commands) -> None:
    save = add(top, "bundle", bundle, "save a launch as a folder from which others can repeat it", "NAME", "--launch")
    save.add_argument("--out", required=True, metavar="FOLDER", help="a new folder")
    again = add(top, "repeat", repeat, "run a saved launch afresh, and say whether the scores agree", "--data")
    again.add_argument("folder", metavar="FOLDER", help="as `ozonelab bundle` wrote it")
    again.add_argument("--tolerance", type=float, default=0.001, help="as a share of a score (default: %(default)s)")
    again.add_argument("--workers", type=positive, metavar="N", help="trials at a time (default: one per core)")


def bundle(options: Namespace) -> None:
    from ozonelab.api.history import bundle as api

    saved = api.bundle(options.name, options.out, launch=options.launch)
    output.warn(saved.warnings)
    print(saved.folder)


def repeat(options: Namespace) -> int:
    from ozonelab.api.history import bundle as api

    found = api.repeat(options.folder, options.data, tolerance=options.tolerance, workers=options.workers)
    output.warn(found.changes)
    if found.agrees:
        print(f"The scores of all {found.cells:,} cells agree to within {100 * options.tolerance:g}%.")
    else:
        title = f"The scores do not agree: {len(found.differences):,} differ by over {100 * options.tolerance:g}%"
        output.table(found.differences.head(_SHOWN), title, decimals=4)
    print(f"The repetition is stored as the experiment {output.text_of(found.name)}.")
    return 0 if found.agrees else 1
