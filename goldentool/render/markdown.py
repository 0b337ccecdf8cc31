"""A report as a comment or description: the verdict, what needs attention, and the rest folded."""

import re

from goldentool.model.limits import GITHUB_TEXT_LIMIT
from goldentool.model.report import Report, Source
from goldentool.model.words import listing
from goldentool.render.budget import Section, fit
from goldentool.render.escape import code, prose
from goldentool.render.views import view_of

_RUN_URL = re.compile(r"https?://[\w.:/-]+/(pipelines|actions/runs)/\d+", re.ASCII)


def render(report: Report, limit: int | None = GITHUB_TEXT_LIMIT - 1) -> str:
    mark = ":white_check_mark:" if report.ok else ":x:"
    view = view_of(report)
    top = Section().add("essential", f"## {mark} Golden values: {view.headline(report)}")
    for sentence in view.summary(report):
        top.add("essential", f"\n{prose(sentence)}")
    if report.sources:
        top.add("essential", f"\nFrom {listing(map(_source, report.sources))}.")
    return fit([top, *view.markdown(report, view.order(report))], limit)


def _source(source: Source) -> str:
    linked = source.url and _RUN_URL.fullmatch(source.url)
    name = f"[{code(source.run)}]({source.url})" if linked else code(source.run)
    return name + (f" at {code(source.commit[:10])}" if source.commit else "")
