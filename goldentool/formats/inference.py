"""Megatron-LM's inference outputs: tokens, text and logprobs by request."""

from collections.abc import Collection
from typing import Any

from goldentool.formats import schema, spans
from goldentool.formats.document import Document
from goldentool.model.errors import FormatError
from goldentool.model.finding import Finding
from goldentool.model.golden import FormatName, Golden, Series

NAME: FormatName = "inference"
OUTPUTS = ("generated_tokens", "generated_text", "logprobs")
_SAMPLED = ("throughput", "mem-max-allocated-bytes")
_COUNTERS = (
    "lifetime_prefill_token_count",
    "async_sched_step_count",
    "async_sched_compaction_step_count",
)
_LIST_TYPES: dict[str, set[type]] = {
    "generated_tokens": {int},
    "logprobs": {int, float},
    "routing_indices": {list},
    "routing_indices_token_indices": {int},
}


def detect(data: dict[str, Any]) -> bool:
    sampled = any(isinstance(data.get(key), list) for key in _SAMPLED)
    return sampled or _is_request(data) or any(map(_is_request, data.values()))


def read(data: Any) -> Golden:
    if not is_plain(data):
        schema.enforce(NAME, data)
    if _is_request(data):
        return Golden(NAME, requests={str(data.get("id", 0)): data})
    metrics = {key: _series(data[key]) for key in _SAMPLED + _COUNTERS if key in data}
    return Golden(NAME, metrics, {key: data[key] for key in data if key not in metrics})


def is_plain(data: dict[str, Any]) -> bool:
    """The fast path: it accepts only what the schema accepts."""
    if _is_request(data):
        return _is_plain_request(data)
    for key, value in data.items():
        if key not in _SAMPLED + _COUNTERS:
            if not _is_plain_request(value):
                return False
        elif not (key in _SAMPLED and _is_list_of(value, {int, float})) and (
            type(value) not in schema.NUMBER_TYPES
        ):
            return False
    return True


def write(golden: Golden, like: Document | None) -> str:
    data: dict[str, Any] = dict(golden.requests)
    for name, series in golden.metrics.items():
        data[name] = float(series.values[0]) if series.scalar else series.values.tolist()
    return (spans.Layout.of(like.text) if like else spans.Layout("    ")).dump(data)


def merge(old: Document, run: Document, metrics: Collection[str], gpu: str | None) -> str:
    text = old.text
    for name in metrics:
        if name in _SAMPLED + _COUNTERS:
            text = _take(text, (name,), run.data)
            continue
        if old.values.requests.keys() != run.values.requests.keys():
            raise FormatError("The run has other requests than the golden. Update the whole file.")
        sampled_rows = ("routing_indices_token_indices",) if name == "routing_indices" else ()
        for request, outputs in run.values.requests.items():
            for key in (name, *sampled_rows):
                text = _take(text, (key,) if _is_request(old.data) else (request, key), outputs)
    return text


def locate(document: Document, finding: Finding) -> tuple[int, spans.Place]:
    place: spans.Place = ()
    if finding.metric and finding.metric in document.data:
        place = (finding.metric,)
    elif finding.code == "non-finite":
        for request, outputs in document.values.requests.items():
            for index, value in enumerate(outputs.get("logprobs") or ()):
                if not place and not abs(schema.number(value)) < float("inf"):
                    place = (request, "logprobs", index)
    return spans.line_of(document.text, place), place


def _take(text: str, place: spans.Place, source: Any) -> str:
    key = place[-1]
    return spans.put(text, place, source[key]) if key in source else spans.remove(text, place)


def _is_request(node: Any) -> bool:
    return isinstance(node, dict) and any(key in node for key in OUTPUTS)


def _is_list_of(node: Any, types: set[type]) -> bool:
    return type(node) is list and set(map(type, node)) <= types


def _is_plain_request(node: Any) -> bool:
    return (
        type(node) is dict
        and type(node.get("generated_text", "")) is str
        and all(_is_list_of(node.get(key, []), types) for key, types in _LIST_TYPES.items())
    )


def _series(value: Any) -> Series:
    return Series.of(dict(enumerate(value))) if isinstance(value, list) else Series.single(value)
