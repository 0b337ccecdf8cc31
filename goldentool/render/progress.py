"""How far long work has come."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BEFORE_BAR = 1.0
_SECONDS_BETWEEN_FRAMES = 0.1
_SECONDS_BETWEEN_LINES = 30.0


class LogLines:
    """For a CI log: only enough to show that the job is alive, and what it fetched."""

    def __init__(self, stream: IO[str], clock: Callable[[], float] = time.monotonic) -> None:
        self._stream = stream
        self._clock = clock
        self._due = clock() + _SECONDS_BETWEEN_LINES

    def report(self, task: str, done: int, total: int) -> None:
        downloaded = task == "Downloading" and done == total
        if downloaded or self._clock() >= self._due:
            self._due = self._clock() + _SECONDS_BETWEEN_LINES
            print(f"{task}: {done:,} of {total:,}", file=self._stream, flush=True)


class Bar:
    """For a terminal. It is gone when its task is done, so that a question can follow."""

    def __init__(self, stream: IO[str], clock: Callable[[], float] = time.monotonic) -> None:
        self._stream = stream
        self._clock = clock
        self._due = clock() + _SECONDS_BEFORE_BAR
        self._bar: Progress | None = None

    def report(self, task: str, done: int, total: int) -> None:
        if done >= total:
            self.close()
        elif self._clock() >= self._due:
            self._due = self._clock() + _SECONDS_BETWEEN_FRAMES
            bar = self._bar = self._bar or self._started()
            bar.update(bar.task_ids[0], description=task, completed=done, total=total, refresh=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _started(self) -> Progress:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(separator=" of "),
            console=Console(file=self._stream),
            transient=True,
            auto_refresh=False,  # It would start a thread, and worker processes are forked.
            redirect_stdout=False,
            redirect_stderr=False,
        )
        bar.add_task("")
        bar.start()
        return bar
