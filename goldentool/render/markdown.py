"""A report as a comment or description: the verdict, what needs attention, and the rest folded."""

import re
from collections.abc import Iterator

from goldentool.model.limits import GITHUB_TEXT_LIMIT
from goldentool.model.report import Report, Source
from goldentool.model.words import clip, listing
from goldentool.render import escape
from goldentool.render.budget import Section, fit
from goldentool.render.escape import code, prose
from goldentool.render.view import CommandView
from goldentool.render.views import view_of

_MOST_NOTICES = 8
_RUN_URL = re.compile(r"https?://[\w.:/-]+/(pipelines|actions/runs)/\d+", re.ASCII)


def render(report: Report, limit: int | None = GITHUB_TEXT_LIMIT - 1) -> str:
    view = view_of(report)
    if view.document and (whole := view.document(report, limit)):
        return whole
    top = Section()
    top.add("essential", f"## {_mark(report)} Golden values: {prose(view.headline(report))}")
    for sentence in view.summary(report):
        top.add("summary", f"\n{prose(sentence)}")
    if report.sources:
        top.add("summary", f"\nFrom {listing(map(_source, report.sources))}.")
    sections = list(view.markdown(report, view.order(report)))
    unfolded = [section for section in sections if not section.folded]
    folded = [section for section in sections if section.folded]
    return fit([top, *unfolded, *_closing(report, view), *folded], limit)


def _mark(report: Report) -> str:
    """A check mark tells a reviewer to read no further, so exit code 0 is not enough for one."""
    if not report.ok:
        return ":x:"
    doubtful = any(r.own_concerns or r.not_compared for r in report.results)
    if doubtful or report.absent_jobs or any(shift.worse for shift in report.shifts):
        return ":warning:"
    return ":white_check_mark:"


def _source(source: Source) -> str:
    linked = source.url and _RUN_URL.fullmatch(source.url)
    run = code(clip(source.run, 240))
    name = f"[{run}]({source.url})" if linked else run
    return name + (f" at {code(source.commit[:10])}" if source.commit else "")


def _closing(report: Report, view: CommandView) -> Iterator[Section]:
    absent = Section("Jobs without a result", most_unfolded=_MOST_NOTICES)
    for job in report.absent_jobs:
        absent.add("warning", f"- {code(job.job)}: {prose(job.reason)}")
    notes = Section("Notes", most_unfolded=_MOST_NOTICES)
    for notice in report.notices:
        notes.add("warning", f"- {prose(notice)}")
    proposed = Section("Proposed")
    for text, language in (
        (report.proposed_config, "toml"),
        (report.proposed_hook, "yaml"),
        (report.proposed_attributes, "gitattributes"),
        (report.proposed_driver, "sh"),
    ):
        if text:
            proposed.add("summary", escape.block(text, language))
    obsolete = Section("To remove from the config")
    if report.obsolete_config:
        obsolete.add("summary", escape.block(report.obsolete_config, "toml"))
    yield from (absent, notes, proposed, obsolete)
    if report.next_command:
        caution = view.caution(report)
        opening = f"{prose(caution)}\n" if caution else ""
        yield Section("Next", opening).add("essential", escape.block(report.next_command, "sh"))
