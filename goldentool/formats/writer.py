"""The text that a golden has after an update."""

from collections.abc import Collection

from goldentool.formats import bridge, jsontext, serving, table
from goldentool.formats.document import Document
from goldentool.formats.options import ReadOptions
from goldentool.formats.reader import FORMATS, read_bytes
from goldentool.model.identity import Identity


def refreshed(
    old: Document | None,
    run: Document,
    name: str,
    identity: Identity,
    metrics: Collection[str] | None,
    options: ReadOptions,
) -> Document:
    """The new golden, read back from the bytes that would be written."""

    def reread(text: str) -> Document:
        return run if text is run.text else read_bytes(text.encode(), name, options)

    gpu = identity.gpu
    if old is not None and (old.golden is None or old.golden.is_empty):
        old = None
    text = _in_goldens_format(old, run)
    fresh = reread(text) if run.text else read_bytes(text.encode(), name, options)
    if fresh.golden is None:
        return fresh
    if old is not None and metrics is not None:
        return reread(FORMATS[old.values.format].merge(old, fresh, metrics, gpu))
    if fresh.golden.format == serving.NAME and gpu is not None:
        return reread(serving.replace_gpu(old, fresh, gpu))
    if fresh.golden.format == bridge.NAME and old is not None:
        return reread(bridge.replace_snapshot(old, fresh))
    return fresh


def same_content(old: Document, new: Document) -> bool:
    """Whether two files differ in nothing but layout."""
    if old.golden is None or new.golden is None or old.golden.format != new.golden.format:
        return False
    if old.golden.format != table.NAME:
        return jsontext.same_data(old.data, new.data)
    before, after = old.golden.metrics, new.golden.metrics
    return before.keys() == after.keys() and all(before[n].same_as(after[n]) for n in before)


def _in_goldens_format(old: Document | None, run: Document) -> str:
    """The run's own text where it can stand in for the golden, else a translation."""
    target = (old or run).values.format
    fits = run.text and run.values.format == target and not run.values.legacy
    if fits and not (old and target == table.NAME and not table.same_dialect(old, run)):
        return run.text
    return FORMATS[target].write(run.values, old)
