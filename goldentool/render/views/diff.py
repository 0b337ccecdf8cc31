"""`diff`: shared shifts, then failures, with those that are alike said once."""

from collections.abc import Iterator

from goldentool.checks.fleet import without_shared_warnings
from goldentool.model.attention import condensed, urgency
from goldentool.model.report import Report, Result
from goldentool.model.words import count, quote
from goldentool.render import overview, phrases, sections
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose, row, table_head
from goldentool.render.overview import Alike
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.text_result import describe, show_concerns, show_shifts
from goldentool.render.view import CommandView, Outcome, verdict_outcome

_MOST_MEMBERS = 5
_COUNTED = {
    "FAIL": "failed",
    "ERROR": "could not be compared",
    "HEALED": "healed",
    "KNOWN": "failed as known",
    "NEW": "new",
    "PASS": "passed",
    "SKIPPED": "skipped",
}


def _headline(report: Report) -> str:
    headline = overview.tally(report.results, phrases.label, _COUNTED) or "Nothing compared"
    not_red = (r for r in report.results if not r.red and not r.has("known-issue"))
    if unnoticed := sum(result.blocked for result in not_red):
        headline += f"; {unnoticed:,} with errors that CI would not fail on"
    if report.failed_jobs:
        headline += f"; {count(len(report.failed_jobs), 'job')} failed with no values to show why"
    return overview.with_shifts(headline, report)


def _failed_jobs(report: Report) -> list[str]:
    """Those without a result have a list of their own."""
    absent = {job.job for job in report.absent_jobs}
    return [
        f"The job {quote(job)} failed, although none of its values does. Read its log."
        for job in report.failed_jobs
        if job not in absent
    ]


def _summary(report: Report) -> list[str]:
    return [*overview.shift_sentences(report), *_failed_jobs(report)]


def _urgency(result: Result) -> tuple[object, ...]:
    return not result.red, urgency(result)


def _order(report: Report) -> list[Result]:
    return sorted(report.results, key=_urgency)


def _unshared(report: Report) -> list[Result]:
    return sorted(without_shared_warnings(report.results, report.shifts), key=_urgency)


def _caution(report: Report) -> str | None:
    """A single result's own advice stands right above the next command, and has said it."""
    return overview.refresh_caveat(report.results) if len(report.results) > 1 else None


def _outcomes(report: Report) -> list[Outcome]:
    # Only --strict fails a diff in which nothing is red.
    strict = not (report.ok or report.failed_jobs or any(r.red for r in report.results))
    return [verdict_outcome(r, failed=r.red or (strict and r.blocked)) for r in report.results]


def _text(page: Page, report: Report, verbose: bool) -> None:
    show_shifts(page, report, verbose)
    results = _order(report) if verbose else _unshared(report)
    groups, ungrouped = overview.alike(report, results)
    each_in_full = verbose or any(metric.curve for result in results for metric in result.metrics)
    for result in results if each_in_full else ungrouped:
        if result.red:
            only_healed = len(results) == 1 and result.status == "pass"
            describe(page, result, every_metric=verbose or only_healed)
    for group in groups:
        _group(page, group, with_members=not each_in_full)
    _not_red(page, [r for r in results if not r.red], in_full=verbose or len(results) == 1)
    page.gap()
    for sentence in _failed_jobs(report):
        page.tagged("FAIL", sentence)
    page.say(_headline(report) + ".", style="bold")
    if report.not_in_run:
        page.say(f"Not in the run: {count(len(report.not_in_run), 'golden')}.")
        if verbose:
            page.verbatim("\n".join(report.not_in_run), 2)


def _not_red(page: Page, results: list[Result], *, in_full: bool) -> None:
    notable = []
    for result in results:
        if in_full or result.has("known-issue"):
            describe(page, result, every_metric=in_full)
        elif result.concerns or result.status == "new":
            notable.append(result)
    listed = max(MOST_LISTED, sum(result.blocked for result in notable))
    page.gap()
    for result in notable[:listed]:
        show_concerns(page, phrases.label(result), result)
    page.more(len(notable) - listed, "more that are new or have warnings")


def _group(page: Page, alike: Alike, *, with_members: bool) -> None:
    page.gap()
    page.tagged(
        "FAIL", f"{count(len(alike.group.goldens), 'test')} in the same way ({alike.by_gpu})"
    )
    page.say(alike.group.conclusion, 2, "bold")
    shared = alike.shared_details()
    for sentence in alike.shared_sentences:
        page.say(sentence, 2, hang=2)
    if with_members:
        listed = max(_MOST_MEMBERS, sum(result.blocked for result in alike.members))
        for result in alike.members[:listed]:
            page.say(f"{result.title} {phrases.not_compared(result)}".rstrip(), 2, hang=4)
            details = result.diagnosis.details if result.diagnosis else ()
            own_details = [text for text in details if text not in shared]
            for line in (*_member_figures(result), *own_details[:2]):
                page.say(line, 4, hang=2)
        page.more(len(alike.members) - listed)
    page.tagged("To do:", alike.advice, 2)


def _member_figures(result: Result) -> list[str]:
    if errors := condensed(result, [item for item in result.findings if item.blocks]):
        return [item.message for item in errors[:2]]
    failing = sorted((m for m in result.metrics if m.fails_test), key=phrases.is_only_inexact)
    figures = [f"{metric.name}: {phrases.brief(metric)}" for metric in failing[:2]]
    # A member is listed for its warnings, and those may be about a metric that nothing gates.
    warned = {item.metric for item in result.own_concerns}
    moved = [m for m in result.metrics if m.name in warned and m.level_moved and not m.fails_test]
    return figures + [f"{metric.name}: {phrases.level(metric)}" for metric in moved[:2]]


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    unshared = _unshared(report)
    groups, ungrouped = overview.alike(report, unshared)
    alike = Section("Failing in the same way")
    for group in groups:
        said = " ".join((group.group.conclusion, *group.shared_sentences, group.advice))
        size = count(len(group.group.goldens), "test")
        alike.add("error", f"- **{size}** ({prose(group.by_gpu)}). {prose(said)}")
    yield alike

    explained = {id(result) for result in ungrouped if result.red}

    def entry(result: Result) -> str | None:
        if id(result) in explained:
            return "\n".join(_failure(result))
        return sections.concerns_entry(result, sections.verdict_tag(result))

    # A group's member is explained above, so only its errors rank with the other failures.
    ranked = sorted(unshared, key=lambda r: (not (id(r) in explained or r.blocked), urgency(r)))
    yield from sections.attention(ranked, entry, lambda result: id(result) in explained)
    yield _figures(results)
    yield sections.new_goldens(results)
    yield sections.everything(report, results)


def _failure(result: Result) -> Iterator[str]:
    title = f"- {sections.verdict_tag(result)}{code(result.title)}"
    if (diagnosis := result.diagnosis) is None:
        yield title
    else:
        advice = overview.advice(diagnosis.next_step, [result])
        yield f"{title}: {prose(f'{diagnosis.conclusion} {advice}')}"
        yield from (f"  - {prose(sentence)}" for sentence in diagnosis.details)
        if diagnosis.evidence not in {*diagnosis.details, *(f.message for f in result.concerns)}:
            yield f"  - Evidence: {prose(diagnosis.evidence)}"
    yield from sections.finding_lines(result, result.own_concerns)


def _figures(results: list[Result]) -> Section:
    """The failing metrics. For a few goldens, also the gated ones that pass."""
    few = len(results) <= sections.FEW
    rows = [(r, m) for r in results for m in r.metrics if m.fails_test]
    if few:
        rows += [(r, m) for r in results for m in r.metrics if m.gated and not m.fails_test]
    head = table_head(("Test", "Metric", "Verdict", "Figures", "Deviation by step"))
    folded = not few and len(rows) > sections.MOST_UNFOLDED
    section = Section("Metrics" if few else "Failing metrics", head, folded=folded)
    for result, metric in rows:
        figures = "; ".join(phrases.details(metric))
        if metric.passed and not metric.differs:
            figures = phrases.brief(metric)
        cells = (code(result.title), code(metric.name), phrases.verdict(metric), prose(figures))
        section.add("figure", row((*cells, phrases.trend(metric))))
    return section


VIEW = CommandView(
    _text,
    _headline,
    summary=_summary,
    markdown=_markdown,
    order=_order,
    outcomes=_outcomes,
    badge=phrases.outcome,
    caution=_caution,
    sums_up_metrics=True,
)
