import io
from functools import partial

from goldentool.formats.options import ReadOptions
from goldentool.model.golden import Golden, Series
from goldentool.model.report import Source
from goldentool.model.rule import CaseConfig
from goldentool.runs.entry import Entry, Output
from goldentool.runs.loading import load, read_outcome


def entry(content, name="job.log"):
    data = content.encode() if isinstance(content, str) else content
    return Entry((), (name,), name, len(data), 0.0, partial(io.BytesIO, data), Source(""))


def golden_of(*names):
    return Golden("table", {name: Series.of({1: 1.0}) for name in names})


def loaded(content, like=None, extraction=None, name="job.log", **config):
    output = Output((entry(content, name),))
    return load(output, like, CaseConfig(**config), ReadOptions(), extraction)


def values(result):
    return {
        name: dict(zip(series.steps.tolist(), series.values.tolist(), strict=True))
        for name, series in result.document.values.metrics.items()
    }


def outcome(*logs):
    return read_outcome([entry(text) for text in logs])
