"""Megatron-LM's step series, for pretraining and RL, and its legacy list form."""

import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any

import numpy as np

from goldentool.formats import schema, spans
from goldentool.formats.document import Document
from goldentool.model.finding import Finding
from goldentool.model.golden import PLACEHOLDER, FormatName, Golden, Header, Series, Steps, Values

NAME: FormatName = "series"
LEGACY_SCALAR = "iteration_timing_avg"
_PRECISIONS = ("full", "rounded_5_decimal_places")
_STEP_KEYS = re.compile(f"(?:(?:{schema.STEP_KEY.pattern}),)*+")


def detect(data: dict[str, Any]) -> bool:
    return any(isinstance(m, dict) and ("values" in m or "start_step" in m) for m in data.values())


def read(data: Any) -> Golden:
    if (golden := read_plain(data)) is not None:
        return golden
    schema.enforce(NAME, data)
    metrics = {name: metric for name, metric in data.items() if name != LEGACY_SCALAR}
    legacy = LEGACY_SCALAR in data or any(isinstance(m["values"], list) for m in metrics.values())
    return Golden(NAME, {name: _any_series(m) for name, m in metrics.items()}, legacy=legacy)


def read_plain(data: Any) -> Golden | None:
    """The fast path: it accepts only what the schema accepts, and leaves the rest to it."""
    if type(data) is not dict:
        return None
    metrics, legacy = {}, False
    for name, metric in data.items():
        if name == LEGACY_SCALAR:
            if type(metric) not in schema.NUMBER_TYPES:
                return None
            legacy = True
        elif (series := _plain_series(metric)) is not None:
            metrics[name] = series
            legacy |= type(metric["values"]) is list
        else:
            return None
    return Golden(NAME, metrics, legacy=legacy)


def write(golden: Golden, like: Document | None) -> str:
    data = {name: _entry(s) for name, s in golden.metrics.items() if len(s) and not s.scalar}
    return (spans.Layout.of(like.text) if like else spans.Layout("    ")).dump(data)


def merge(old: Document, run: Document, metrics: Collection[str], gpu: str | None) -> str:
    text = write(old.values, old) if old.values.legacy else old.text
    for name in metrics:
        if name in run.values.metrics:
            text = spans.put(text, (name,), run.data[name])
        else:
            text = spans.remove(text, (name,))
    return text


def locate(document: Document, finding: Finding) -> tuple[int, spans.Place]:
    if finding.metric is None or finding.metric not in document.data:
        return 1, ()
    place: spans.Place = (finding.metric,)
    metric = document.data[finding.metric]
    if finding.step is not None and isinstance(metric["values"], list):
        index = int(finding.step - metric["start_step"]) // int(metric["step_interval"])
        place += ("values", index)
    elif finding.step is not None:
        place += ("values", str(finding.step))
    return spans.line_of_keys(document.text, place), place


def _plain_series(metric: Any) -> Series | None:
    if type(metric) is not dict or metric.get("value_precision", "full") not in _PRECISIONS:
        return None
    start, end = metric.get("start_step"), metric.get("end_step")
    interval, points = metric.get("step_interval"), metric.get("values")
    if not (type(start) is int and type(end) is int and type(interval) is int):
        return None
    if not (0 <= start < 10**15 and 0 <= end < 10**15 and 0 < interval < 10**9):
        return None
    if type(points) is dict:
        steps, values = _plain_steps(",".join(points)), _plain_values(list(points.values()))
    elif type(points) is list:
        steps, values = start + interval * np.arange(len(points)), _plain_values(points)
    else:
        return None
    if steps is None or values is None or len(steps) != len(values):
        return None
    full = metric.get("value_precision") == "full"
    return Series(steps, values, full, Header(start, end, interval))


@lru_cache(maxsize=32)
def _plain_steps(keys: str) -> Steps | None:
    """Most metrics share one of a few grids, so each is checked and converted once."""
    if not _STEP_KEYS.fullmatch(keys + ","):
        return None
    steps = np.fromstring(keys, dtype=np.int64, sep=",")
    steps.flags.writeable = False
    return None if (steps[1:] < steps[:-1]).any() else steps


def _plain_values(values: list[Any]) -> Values | None:
    types = set(map(type, values))
    if str in types:
        values = [PLACEHOLDER if value == "nan" else value for value in values]
        types = set(map(type, values))
    return np.fromiter(values, np.float64, len(values)) if types <= schema.NUMBER_TYPES else None


def _any_series(metric: dict[str, Any]) -> Series:
    header = Header(
        int(metric["start_step"]), int(metric["end_step"]), int(metric["step_interval"])
    )
    points = metric["values"]
    if isinstance(points, list):
        points = {header.start + i * header.interval: value for i, value in enumerate(points)}
    series = Series.of({int(step): schema.number(value) for step, value in points.items()})
    return Series(series.steps, series.values, metric.get("value_precision") == "full", header)


def _entry(series: Series) -> dict[str, Any]:
    values = series.values.tolist()
    if not series.full_precision:
        values = [round(value, 5) for value in values]
    return {
        "start_step": int(series.steps[0]),
        "end_step": series.last_step,
        "step_interval": series.interval or 1,
        **({"value_precision": "full"} if series.full_precision else {}),
        "values": dict(
            zip(map(str, series.steps.tolist()), map(schema.spelt, values), strict=True)
        ),
    }
