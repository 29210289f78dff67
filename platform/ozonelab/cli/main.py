"""The entry point."""

import gc
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence

from ozonelab.cli.parser import build_parser
from ozonelab.errors import OzonelabError


def main(arguments: Sequence[str] | None = None) -> int:
    # Importing pandas and MLflow makes a million objects, which the collector would walk again and again.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # cron may run us in an ASCII locale
    options = build_parser().parse_args(arguments)
    return guarded(lambda: options.command(options))


def guarded(command: Callable[[], int | None]) -> int:
    """The exit status: 2 for a mistake, 130 if interrupted, and otherwise the command's own."""
    for name in ("SIGTERM", "SIGHUP"):
        if signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    try:
        status = command() or 0
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has had enough, as `head` does. Python would complain again when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (OzonelabError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. What had finished is kept.", file=sys.stderr)
        return 130
    finally:
        gc.freeze()  # and once more at exit
    return status
