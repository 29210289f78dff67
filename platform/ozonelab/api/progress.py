"""Progress on stderr: a bar on a terminal, and plain lines elsewhere."""

import sys
import threading
import time
from datetime import timedelta
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

_LINE_SECONDS = 10


class Reporter:
    def __init__(self, name: str, quiet: bool) -> None:
        self.computed = 0
        """Trials and tests that this launch ran."""
        self._name, self._quiet = name, quiet
        self._total = self._done = 0
        self._counting = threading.Lock()
        self._started = self._printed = time.monotonic()
        console = Console(stderr=True)
        self._live = (console.is_terminal or console.is_jupyter) and not quiet
        columns = (
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[left]}"),
        )
        self._bar = Progress(*columns, console=console, transient=True, disable=not self._live, redirect_stdout=False)

    def __enter__(self) -> Self:
        self._task = self._bar.add_task(self._name, total=None, left="starting")
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, text: str) -> None:
        if not self._quiet:
            print(text, file=sys.stderr, flush=True)

    def stage(self, text: str) -> None:
        self._bar.update(self._task, left=text)

    def start(self, total: int) -> None:
        self._total = total
        self._bar.update(self._task, total=total)
        if not self._live:
            self.say(f"{self._name}: up to {total:,} trials and tests to run")

    def advance(self, units: int, computed: bool) -> None:
        with self._counting:
            self._done += units
            if computed:
                if not self.computed:
                    self._started = time.monotonic()
                self.computed += units

    def tick(self, waiting_for: str) -> None:
        now, left = time.monotonic(), f"waiting for {waiting_for}" if waiting_for else "starting"
        if not waiting_for and self.computed > 1:
            seconds = (now - self._started) / self.computed * (self._total - self._done)
            left = f"about {timedelta(seconds=round(seconds))} left"
        self._bar.update(self._task, completed=self._done, left=left)
        if not self._live and now > self._printed + _LINE_SECONDS:
            self._printed = now
            self.say(f"{self._done:,} of {self._total:,} done, {left}")
