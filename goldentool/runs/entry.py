"""One file of a run, wherever it is stored."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

from goldentool.model.identity import Identity
from goldentool.model.report import Source

Kind = Literal["file", "events", "log"]
_LOG_NAME = re.compile(r".*\.(log|out|err)(\.\d+)?|(.*[._-])?(log|stdout|stderr)([._-].*)?\.txt")


@dataclass(frozen=True, eq=False)
class Entry:
    outer: tuple[str, ...]
    """The folders above the run, and the run's own name."""
    inner: tuple[str, ...]
    """The path inside the run. An archive counts as a folder."""
    label: str
    size: int
    modified: float
    open: Callable[[], IO[bytes]]
    source: Source
    job: Identity | None = None
    """What the CI job's name says about it."""
    problem: str | None = None
    """Set on an archive that could not be opened."""
    path: Path | None = None
    """Where the file lies, unless it is inside an archive."""
    named_by_user: bool = False
    """The run is this one file."""

    @property
    def name(self) -> str:
        return self.inner[-1]

    @property
    def folders(self) -> tuple[str, ...]:
        return (*self.outer, *self.inner[:-1])

    @property
    def kind(self) -> Kind:
        return kind_of(self.name)


def kind_of(name: str) -> Kind:
    if "tfevents" in name and not name.endswith(".profile-empty"):
        return "events"
    return "log" if _LOG_NAME.fullmatch(name.lower()) else "file"


@dataclass(frozen=True)
class Output:
    """What one job left for one golden: a file, or all its event files or logs."""

    entries: tuple[Entry, ...]
    logs: tuple[Entry, ...] = ()
    """Where to look for the cause if the entries hold no values."""
    first_half: Entry | None = None

    @property
    def label(self) -> str:
        return self.entries[0].label


def raw_output(entries: list[Entry]) -> Output:
    """Event files have every digit, so beside them logs only tell why a job died."""
    events = tuple(entry for entry in entries if entry.kind == "events")
    others = tuple(entry for entry in entries if entry.kind != "events")
    return Output(events or others, logs=others if events else ())
