"""Turn what a job left into the golden that upstream's extractor would write."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from goldentool.formats import bridge
from goldentool.formats.document import Document
from goldentool.formats.options import ReadOptions
from goldentool.formats.reader import read_bytes, unreadable
from goldentool.model.errors import FormatError
from goldentool.model.finding import Finding, finding
from goldentool.model.golden import Golden, Series
from goldentool.model.rule import CaseConfig
from goldentool.model.words import quote, quoted
from goldentool.runs import archives
from goldentool.runs.entry import Entry, Output
from goldentool.runs.logs import LogReader
from goldentool.runs.tensorboard import read_events

EXTRACTED = (
    *("lm loss", "num-zeros", "mem-allocated-bytes", "mem-max-allocated-bytes"),
    *("mtp_1 loss", "mtp_2 loss", "total loss", "iteration-time"),
)
_RELEASE_INTERVAL = 5
_CREATED = re.compile(r"tfevents\.(\d{1,12})")


@dataclass(frozen=True)
class Loaded:
    document: Document
    notes: tuple[Finding, ...] = ()
    cause: str | None = None
    """Why the job died, if its log says."""


def load(output: Output, like: Golden | None, config: CaseConfig, options: ReadOptions) -> Loaded:
    entry = output.entries[0]
    try:
        if entry.problem:
            raise FormatError(entry.problem)
        if entry.kind == "events":
            return _from_events(output, like, config, options)
        is_table = like is not None and like.format == "table" and entry.name.endswith(".txt")
        if entry.kind == "log" and not is_table:
            return _from_logs(output.entries, like, config)
        document = read_entry(entry, options)
        if document.golden is None and not entry.name.endswith((".json", ".jsonl", ".csv", ".tsv")):
            logged = _from_logs(output.entries, like, config)
            if logged.cause or logged.document.golden is not None:
                return logged
        return Loaded(document, tuple(_unread_snapshot(document)))
    except FormatError as error:
        return Loaded(unreadable(error))
    except archives.READ_ERRORS as error:
        return Loaded(unreadable(archives.damaged(error)))


def read_entry(entry: Entry, options: ReadOptions) -> Document:
    try:
        options.limits.enforce_file_size(entry.size)
        with entry.open() as stream:
            return read_bytes(stream.read(entry.size + 1), entry.name, options)
    except FormatError as error:
        return unreadable(error)
    except archives.READ_ERRORS as error:
        return unreadable(archives.damaged(error))


def _unread_snapshot(document: Document) -> Iterable[Finding]:
    is_bridge = document.golden is not None and document.golden.format == bridge.NAME
    if is_bridge and bridge.has_two_snapshots(document.data):
        message = (
            "The run has a `baseline` and another `current`. Like CI, this reads `baseline` only. "
            "To judge `current`, save it as a file of its own."
        )
        yield finding("partial-source", message)


def _from_logs(entries: Iterable[Entry], like: Golden | None, config: CaseConfig) -> Loaded:
    reader = LogReader(config.last_step)
    for entry in entries:
        with entry.open() as stream:
            reader.read(stream)
    golden, cause = reader.golden(like.format if like else None), reader.crash.cause
    if golden is None:
        why = f"It died of {cause}" if cause else "The log names no cause."
        return _crashed(f"The run left no metrics. {why}", cause)
    return Loaded(Document(_on_grid(golden, like, config)), cause=cause)


def _from_events(
    output: Output, like: Golden | None, config: CaseConfig, options: ReadOptions
) -> Loaded:
    names = [*(like.metrics if like else ()), *(config.metrics or ())]
    if like is None or like.format == "series":
        names += EXTRACTED
    # tensorboardX writes a tag's spaces as underscores.
    by_tag = {name.replace(" ", "_"): name for name in names} | {name: name for name in names}
    points: dict[str, dict[int, float]] = {}
    notes, tags = [], set()
    for entry in sorted(output.entries, key=_age):
        with entry.open() as stream:
            scalars = read_events(stream, by_tag.__contains__, options.limits)
        if scalars.damage:
            message = f"{quote(entry.name)} {scalars.damage}. Only the records before that count."
            notes.append(finding("partial-source", message))
        tags |= scalars.tags
        for tag, by_step in scalars.points.items():
            points[by_tag[tag]] = by_step | points.get(by_tag[tag], {})
        if scalars.tags and not config.release:
            break
    ordered = [name for name in dict.fromkeys(names) if name in points]
    metrics = {name: Series.of(points[name], full_precision=True) for name in ordered}
    golden = _on_grid(Golden("series", metrics), like, config)
    if not golden.is_empty:
        return Loaded(Document(golden), tuple(notes))
    cause = _from_logs(output.logs, like, config).cause
    others = f"Its tags are {quoted(sorted(tags))}." if tags else "Its event files are empty."
    crashed = _crashed(
        f"The run left no metrics. {f'It died of {cause}' if cause else others}", cause
    )
    return replace(crashed, notes=tuple(notes))


def _crashed(message: str, cause: str | None) -> Loaded:
    return Loaded(Document(None, defects=(finding("crashed", message),)), cause=cause)


def _age(entry: Entry) -> tuple[float, float, str]:
    """The time in the name survives copying and zipping; the file's own does not."""
    created = _CREATED.search(entry.name)
    return int(created[1]) if created else entry.modified, entry.modified, entry.name


def _on_grid(golden: Golden, like: Golden | None, config: CaseConfig) -> Golden:
    if golden.format != "series" or (like is not None and like.format != "series"):
        return golden
    metrics = {}
    for name, series in golden.metrics.items():
        keep = series.steps >= 1
        if config.last_step is not None:
            keep &= series.steps <= config.last_step
        if config.release:
            keep &= (series.steps == 1) | (series.steps % _RELEASE_INTERVAL == 0)
        if keep.any():
            metrics[name] = series if keep.all() else series.where(keep)
    return replace(golden, metrics=metrics)
