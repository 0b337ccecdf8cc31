"""`diff`: failures first, and those that are alike said once."""

from collections import Counter
from collections.abc import Iterator

from goldentool.model.report import Group, Report, Result
from goldentool.model.words import count
from goldentool.render import phrases, sections
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose, row, table_head
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.text_result import describe, show_concerns
from goldentool.render.view import CommandView, Outcome

_MOST_UNFOLDED_METRICS = 20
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
    return (
        phrases.tally(Counter(map(phrases.label, report.results)), _COUNTED) or "Nothing compared"
    )


def _order(report: Report) -> list[Result]:
    return sorted(report.results, key=lambda result: (not result.red, result.rank()))


def _outcomes(report: Report) -> list[Outcome]:
    # Only --strict fails a diff in which nothing is red.
    strict = not report.ok and not any(result.red for result in report.results)

    def outcome(result: Result) -> Outcome:
        if result.red or (strict and result.blocked):
            return "error" if result.status == "error" else "failure"
        return None if result.status == "pass" else "skipped"

    return list(map(outcome, report.results))


def _text(page: Page, report: Report, verbose: bool) -> None:
    results = _order(report)
    plotted = any(metric.curve for result in results for metric in result.metrics)
    grouped = set() if verbose or plotted else {g for group in report.groups for g in group.goldens}
    alone = len(results) == 1
    for result in results:
        if result.red and result.golden not in grouped:
            describe(page, result, every_metric=verbose or (alone and result.status == "pass"))
    for group in report.groups:
        members = [
            r for r in results if r.red and r.golden in group.goldens and r.golden in grouped
        ]
        _group(page, group, members)
    notable = []
    for result in (result for result in results if not result.red):
        if verbose or alone or result.has("known-issue"):
            describe(page, result, every_metric=verbose or alone)
        elif result.concerns or result.status == "new":
            notable.append(result)
    listed = max(MOST_LISTED, sum(result.blocked for result in notable))
    page.gap()
    for result in notable[:listed]:
        show_concerns(page, phrases.label(result), result)
    page.more(len(notable) - listed, "more that are new or have warnings")
    page.gap()
    page.say(_headline(report) + ".", style="bold")
    if report.not_in_run:
        page.say(f"Not in the run: {count(len(report.not_in_run), 'golden')}.")
    for path in report.not_in_run if verbose else ():
        page.verbatim(path, 2)


def _group(page: Page, group: Group, members: list[Result]) -> None:
    page.gap()
    by_gpu = ", ".join(f"{gpu}: {number:,}" for gpu, number in group.by_gpu.items())
    page.tagged("FAIL", f"{count(len(group.goldens), 'test')} in the same way ({by_gpu})")
    page.say(group.conclusion, 2, "bold")
    listed = max(MOST_LISTED, sum(result.blocked for result in members))
    for result in members[:listed]:
        page.say(result.title, 2, hang=4)
        errors = [item.message for item in result.findings if item.blocks]
        figures = [f"{m.name}: {phrases.brief(m)}" for m in result.metrics if m.fails_test]
        for line in errors[:2] or figures[:2]:
            page.say(line, 4, hang=2)
    page.more(len(members) - listed if members else 0)
    page.tagged("To do:", group.next_step, 2)


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    yield from sections.attention(report, results, labelled=True, verdicts=True)
    yield from sections.next_steps(report)
    failing = [(r, m) for r in results for m in r.metrics if m.fails_test]
    head = table_head(("Test", "Metric", "Tolerance", "Figures", "Deviation by step"))
    many = len(failing) > _MOST_UNFOLDED_METRICS
    metrics = Section.folded("Failing metrics", head) if many else Section(head)
    for result, metric in failing:
        figures = prose("; ".join(phrases.details(metric)))
        cells = [code(result.title), code(metric.name), phrases.tolerance(metric), figures]
        metrics.add("figure", row((*cells, phrases.trend(metric))))
    yield metrics
    yield sections.everything(report, results)


VIEW = CommandView(
    _text,
    _headline,
    markdown=_markdown,
    order=_order,
    outcomes=_outcomes,
    badge=lambda result: phrases.label(result).lower(),
)
