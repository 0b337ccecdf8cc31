"""`review`: what a change did to the goldens."""

from collections.abc import Iterator

from goldentool.checks.fleet import without_shared_warnings
from goldentool.model import summaries
from goldentool.model.attention import urgency
from goldentool.model.report import Report, Result
from goldentool.model.words import count
from goldentool.render import overview, phrases, sections
from goldentool.render.budget import Section
from goldentool.render.escape import code
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.text_result import show_concerns, show_findings, show_shifts, show_title
from goldentool.render.view import CommandView, by_rank

_MOST_SIBLINGS = 3
_MOST_METRICS = 12


def _headline(report: Report) -> str:
    changed = sum(result.change is not None for result in report.results)
    headline = f"{count(changed, 'golden')} changed" if changed else "No golden changed"
    if affected := len(report.results) - changed:
        headline += f", {affected:,} {'more ' if changed else ''}affected"
    if report.results:
        headline += f": {overview.problems(report.results)}"
    return overview.with_shifts(headline, report)


def _counts(report: Report) -> Iterator[str]:
    if changes := overview.tally(report.results, lambda result: result.change, phrases.CHANGES):
        yield f"{changes}."
    if len(report.results) > sections.FEW:
        yield from overview.by_code(report.results)


def _summary(report: Report) -> list[str]:
    return [*overview.shift_sentences(report), *_counts(report)]


def _unshared(report: Report) -> list[Result]:
    return sorted(without_shared_warnings(report.results, report.shifts), key=urgency)


def _is_bystander(result: Result) -> bool:
    """The file is as it was, and has no error. Its findings say what changed around it."""
    return result.change is None and bool(result.findings) and not result.blocked


def _change(result: Result) -> str:
    return phrases.CHANGES[result.change] if result.change else "unchanged"


def _text(page: Page, report: Report, verbose: bool) -> None:
    page.say(_headline(report) + ".", style="bold")
    show_shifts(page, report, verbose)
    if report.shifts:
        page.gap()
    for sentence in _counts(report):
        page.say(sentence, hang=2)
    results = by_rank(report) if verbose else _unshared(report)
    if rows := summaries.by_metric(results):
        shown = rows if verbose else rows[:_MOST_METRICS]
        page.gap()
        page.table(summaries.BY_METRIC, shown)
        page.more(len(rows) - len(shown), "more metrics")
        page.say(summaries.BY_METRIC_NOTE, 2, "dim")
    _concerns(page, [r for r in results if r.own_concerns and not _is_bystander(r)], verbose)
    _bystanders(page, [result for result in results if _is_bystander(result)], verbose)
    _siblings(page, results, verbose)
    changed = [result for result in results if result.change]
    page.gap()
    if verbose or len(changed) <= MOST_LISTED:
        for result in changed:
            _levels(page, result)
    else:
        new = [result for result in changed if result.outline]
        for result in new[:MOST_LISTED]:
            show_title(page, "NEW", result)
        page.more(len(new) - MOST_LISTED, "more new goldens")


def _concerns(page: Page, results: list[Result], verbose: bool) -> None:
    in_full, in_short = [], []
    for result in results:
        if verbose or len(results) <= MOST_LISTED or overview.state(result) != "warning":
            in_full.append(result)
        else:
            in_short.append(result)
    page.gap()
    for result in in_full:
        show_concerns(page, "ERROR" if result.blocked else "WARNING", result, siblings=False)
    for result in in_short[:MOST_LISTED]:
        show_title(page, "WARNING", result)
        for line in phrases.gist(result):
            page.say(line, 2, hang=2)
        if result.config_changes:
            page.say(phrases.config_changes(result), 2, hang=2)
    page.more(len(in_short) - MOST_LISTED, "more with warnings")


def _bystanders(page: Page, results: list[Result], verbose: bool) -> None:
    shown = results if verbose else results[:MOST_LISTED]
    page.gap()
    for result in shown:
        show_title(page, "UNCHANGED", result)
        show_findings(page, result, result.findings)
        if result.config_changes:
            page.say(phrases.config_changes(result), 2, hang=2)
    page.more(len(results) - len(shown), "more that are unchanged but affected")


def _siblings(page: Page, results: list[Result], verbose: bool) -> None:
    lonely = [(result, found) for result in results if (found := phrases.about_siblings(result))]
    page.gap()
    if verbose or len(lonely) <= _MOST_SIBLINGS:
        for result, found in lonely:
            page.tagged("WARNING", result.title)
            show_findings(page, result, found)
    else:
        text = f"{len(lonely):,} goldens leave another GPU or environment behind"
        page.tagged("WARNING", f"{text}; --verbose lists them.")


def _levels(page: Page, result: Result) -> None:
    source = f", from {result.renamed_from}" if result.renamed_from else ""
    page.say(f"{result.title}: {_change(result)}{source}", hang=4)
    if result.outline:
        page.say(summaries.outline_text(result.outline), 2, hang=2)
    for metric in result.metrics:
        if metric.differs:
            moved = phrases.brief(metric) if metric.golden_level is None else phrases.level(metric)
            page.say(f"{metric.name}: {moved}", 2, hang=2)


def _markdown(report: Report, results: list[Result]) -> list[Section]:
    unshared = _unshared(report)
    bystanders = Section("Unchanged, but affected", most_unfolded=sections.FEW)
    for result in filter(_is_bystander, unshared):
        lines = [f"- {code(result.title)}", *sections.finding_lines(result, result.findings)]
        bystanders.add("warning", "\n".join(lines))
    attention = sections.attention([result for result in unshared if not _is_bystander(result)])
    return sections.changes(report, results, [*attention, bystanders], _change)


VIEW = CommandView(_text, _headline, _summary, _markdown, sums_up_metrics=True)
