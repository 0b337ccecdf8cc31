"""`review`: what a change did to the goldens."""

from collections.abc import Iterator

from goldentool.model.report import Report, Result
from goldentool.model.words import count
from goldentool.render import phrases, sections, tables
from goldentool.render.budget import Section
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.text_result import show_concerns, show_finding
from goldentool.render.view import CommandView, by_rank


def _headline(report: Report) -> str:
    if not report.results:
        return "No golden changed"
    return f"{count(len(report.results), 'golden')} changed: {phrases.problems(report.results)}"


def _summary(report: Report) -> list[str]:
    return [f"{phrases.change_counts(report.results)}."] if report.results else []


def _text(page: Page, report: Report, verbose: bool) -> None:
    results = by_rank(report)
    page.say(_headline(report) + ".", style="bold")
    if not results:
        return
    page.say(phrases.change_counts(results) + ".")
    notable = [r for r in results if r.own_concerns]
    folded = (
        [r for r in notable if not r.blocked] if len(notable) > MOST_LISTED and not verbose else []
    )
    page.gap()
    for result in notable[: len(notable) - len(folded)]:
        show_concerns(page, "ERROR" if result.blocked else "WARNING", result, siblings=False)
    for result in folded[:MOST_LISTED]:
        page.tagged("WARNING", result.title)
        page.say(phrases.gist(result), 2, hang=2)
    page.more(len(folded) - MOST_LISTED, "more with warnings")
    lonely = [result for result in results if result.has(phrases.SIBLING)]
    page.gap()
    if verbose or len(lonely) <= 3:
        for result in lonely:
            page.tagged("WARNING", result.title)
            show_finding(
                page, next(item for item in result.findings if item.code == phrases.SIBLING)
            )
    else:
        text = f"{phrases.SIBLING}: {len(lonely):,} goldens leave another GPU or environment behind"
        page.tagged("warning", f"{text}; --verbose lists them.")
    if rows := tables.by_metric(results):
        page.gap()
        page.table(tables.BY_METRIC, rows)
        page.say("Worse and better count levels that moved past tolerance.", 2, "dim")
    page.gap()
    for result in results if verbose or len(results) <= MOST_LISTED else ():
        source = f", from {result.renamed_from}" if result.renamed_from else ""
        page.say(f"{result.title}: {phrases.CHANGES[result.change or 'values']}{source}", hang=4)
        for metric in (metric for metric in result.metrics if metric.differs):
            moved = (
                phrases.level(metric) if metric.golden_level is not None else phrases.brief(metric)
            )
            page.say(f"{metric.name}: {moved}", 2, hang=2)


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    yield from sections.attention(report, results)
    yield from sections.next_steps(report)
    yield sections.by_metric(results)
    yield sections.everything(report, results)


VIEW = CommandView(_text, _headline, _summary, _markdown, sums_up_metrics=True)
