"""Serving baselines: one file for all GPUs. A run is one GPU's subtree."""

from collections.abc import Collection
from typing import Any

from goldentool.formats import schema, spans
from goldentool.formats.document import Document
from goldentool.model.finding import Finding
from goldentool.model.golden import FormatName, Golden, Part, Series

NAME: FormatName = "serving"
METRICS = (
    "throughput_tok_per_sec",
    "avg_latency_ms",
    "p50_latency_ms",
    "p99_latency_ms",
    "tpot_ms_per_tok",
)
_LAYOUT = spans.Layout("  ")


def detect(data: dict[str, Any]) -> bool:
    return _is_subtree(data) or any(map(_is_subtree, data.values()))


def read(data: Any) -> Golden:
    if not _is_subtree(data):
        schema.enforce(NAME, data)
        return Golden(NAME, parts={Part(gpu=gpu): _subtree(node) for gpu, node in data.items()})
    if found := schema.violations(NAME, {"": data}):
        raise schema.SchemaError([schema.Violation(v.place[1:], v.message) for v in found])
    return _subtree(data)


def write(golden: Golden, like: Document | None) -> str:
    data = {part.gpu: _batches(sub) for part, sub in golden.parts.items()} or _batches(golden)
    return _LAYOUT.dump(data) + "\n"


def replace_gpu(old: Document | None, run: Document, gpu: str) -> str:
    batches = run.data[gpu] if run.values.parts else run.data
    if old is None or old.golden is None:
        return _LAYOUT.dump({gpu: batches}) + "\n"
    return spans.put(old.text, (gpu,), batches)


def merge(old: Document, run: Document, metrics: Collection[str], gpu: str | None) -> str:
    batches = run.data[gpu] if run.values.parts else run.data
    text = old.text
    for batch, _, metric in (name.rpartition("/") for name in metrics):
        place = (gpu, batch, metric) if gpu and old.values.parts else (batch, metric)
        if metric in batches.get(batch, ()):
            text = spans.put(text, place, batches[batch][metric])
        else:
            text = spans.remove(text, place)
    return text


def locate(document: Document, finding: Finding) -> tuple[int, spans.Place]:
    batch, _, metric = (finding.metric or "").rpartition("/")
    place: spans.Place = (batch, metric) if finding.metric else ()
    for part, subtree in document.values.parts.items():
        series = subtree.metrics.get(finding.metric or "")
        if series is not None and not series.finite.all():
            place = (part.gpu or "", batch, metric)
    return spans.line_of(document.text, place), place


def _is_subtree(node: Any) -> bool:
    return isinstance(node, dict) and any(
        isinstance(batch, dict) and any(metric in batch for metric in METRICS)
        for batch in node.values()
    )


def _subtree(batches: dict[str, dict[str, Any]]) -> Golden:
    metrics = {
        f"{batch}/{name}": Series.single(schema.number(value))
        for batch, fields in batches.items()
        for name, value in fields.items()
        if name in METRICS or type(value) in schema.NUMBER_TYPES
    }
    return Golden(NAME, metrics)


def _batches(golden: Golden) -> dict[str, dict[str, float | str]]:
    batches: dict[str, dict[str, float | str]] = {}
    for name, series in golden.metrics.items():
        batch, _, metric = name.rpartition("/")
        batches.setdefault(batch, {})[metric] = schema.spelt(float(series.values[0]))
    return batches
