"""Megatron-Bridge's goldens: metrics by step and memory in GB, flat or wrapped."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from goldentool.formats import schema, spans
from goldentool.formats.document import Document
from goldentool.model.errors import FormatError
from goldentool.model.finding import Finding
from goldentool.model.golden import FormatName, Golden, Series

NAME: FormatName = "bridge"
MEMORY = ("alloc", "max_alloc", "max_reserved")
_SNAPSHOTS = ("baseline", "current")
_JOB_ID = "job_id"


def detect(data: dict[str, Any]) -> bool:
    return any(
        key in MEMORY + _SNAPSHOTS or (key.isdigit() and isinstance(value, dict))
        for key, value in data.items()
    )


def read(data: Any) -> Golden:
    if not is_plain(data):
        schema.enforce(NAME, data)
    points: dict[str, dict[int, float]] = defaultdict(dict)
    memory = {}
    for key, value in _snapshot(data).items():
        if key in MEMORY and value is not None:
            memory[key] = Series.single(schema.number(value))
        elif key.isdigit():
            for name, number in value.items():
                points[name][int(key)] = schema.number(number)
    return Golden(NAME, {name: Series.of(by_step) for name, by_step in points.items()} | memory)


def is_plain(data: dict[str, Any]) -> bool:
    """The fast path: it accepts only what the schema accepts."""
    snapshots = [data[key] for key in _SNAPSHOTS if key in data] or [data]
    return all(
        type(snapshot) is dict and all(_is_plain_member(*item) for item in snapshot.items())
        for snapshot in snapshots
    )


def write(golden: Golden, like: Document | None) -> str:
    steps: dict[int, dict[str, float | str]] = defaultdict(dict)
    memory = {}
    for name, series in golden.metrics.items():
        if series.scalar:
            memory[name] = schema.spelt(float(series.values[0]))
            continue
        for step, value in zip(series.steps.tolist(), series.values.tolist(), strict=True):
            steps[step][name] = schema.spelt(value)
    data = {**{str(step): steps[step] for step in sorted(steps)}, **memory}
    return (spans.Layout.of(like.text) if like else spans.Layout(None)).dump(data)


def replace_snapshot(old: Document, run: Document) -> str:
    """A wrapped golden keeps the snapshot that CI does not read."""
    place = _snapshot_place(old.data)
    return spans.put(old.text, place, _snapshot(run.data)) if place else run.text


def merge(old: Document, run: Document, metrics: Collection[str], gpu: str | None) -> str:
    place, fresh = _snapshot_place(old.data), _snapshot(run.data)
    edits: dict[spans.Place, Any] = {}
    for name in metrics:
        if name in MEMORY:
            edits[(*place, name)] = fresh.get(name)
            continue
        for step in filter(str.isdigit, _snapshot(old.data)):
            if name in fresh.get(step, ()):
                edits[(*place, step, name)] = fresh[step][name]
            elif name in _snapshot(old.data)[step]:
                raise FormatError(f"The run lacks step {step}. Rerun, or update the whole file.")
    return spans.put_all(old.text, edits)


def locate(document: Document, finding: Finding) -> tuple[int, spans.Place]:
    place = _snapshot_place(document.data)
    if finding.metric in MEMORY:
        place += (finding.metric,)
    elif finding.metric and finding.step is not None:
        place += (str(finding.step), finding.metric)
    return spans.line_of(document.text, place), place


def has_two_snapshots(data: dict[str, Any]) -> bool:
    baseline, current = (data.get(key) for key in _SNAPSHOTS)
    return bool(baseline and current and baseline != current)


def _snapshot_place(data: dict[str, Any]) -> spans.Place:
    present = [key for key in _SNAPSHOTS if key in data]
    return tuple([key for key in present if data[key]][:1] or present[:1])


def _snapshot(data: dict[str, Any]) -> dict[str, Any]:
    place = _snapshot_place(data)
    return (data[str(place[0])] or {}) if place else data


def _is_plain_member(key: str, value: Any) -> bool:
    if key in MEMORY:
        return value is None or type(value) in schema.NUMBER_TYPES
    return key == _JOB_ID or bool(
        schema.STEP_KEY.fullmatch(key)
        and type(value) is dict
        and set(map(type, value.values())) <= schema.NUMBER_TYPES
    )
