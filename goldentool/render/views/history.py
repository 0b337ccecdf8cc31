"""`history`: a few goldens' refreshes, or the suite ranked by how far it worsened."""

from collections.abc import Iterator, Sequence

from goldentool.model import units
from goldentool.model.comparison import MetricResult
from goldentool.model.report import Refresh, Report, Result
from goldentool.model.words import clip, count, listing
from goldentool.render import phrases, sections, tables
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose, row, table_head
from goldentool.render.page import Page
from goldentool.render.text_result import show_finding
from goldentool.render.view import CommandView, as_given

_MOST_IN_FULL = 4
_MOST_RANKED = 20


def _headline(report: Report) -> str:
    versions = sum(len(result.history) for result in report.results)
    headline = f"{count(versions, 'version')} of {count(len(report.results), 'golden')}"
    warned = sum(bool(result.concerns) for result in report.results)
    return f"{headline}, {warned:,} with warnings" if warned else headline


def _most_worsened(results: Sequence[Result]) -> Iterator[tuple[Result, MetricResult, str]]:
    """Each golden that worsened, with its worst metric and that one's trend."""
    for result in results:
        if result.worsening > 0:
            metric = max(result.metrics, key=lambda metric: metric.worsening)
            yield result, metric, phrases.sparkline(tables.chained_levels(result)[metric.name])


def _text(page: Page, report: Report, verbose: bool) -> None:
    results = report.results
    if verbose or len(results) <= _MOST_IN_FULL:
        for result in results:
            _refreshes(page, result)
        return
    if worsened := list(_most_worsened(results)):
        page.say("Most worsened, from the oldest comparable version to the newest:", style="bold")
    for result, metric, trend in worsened[:_MOST_RANKED]:
        page.say(result.title, hang=4)
        page.say(f"{metric.name}: {phrases.level(metric)} {trend}", 2, hang=2)
    warned = [result for result in results if result.concerns]
    page.gap()
    for result in warned[:_MOST_RANKED]:
        page.tagged("WARNING", result.title)
        for item in result.concerns:
            page.say(f"{item.code}: {item.message}", 2, hang=2)
    page.more(len(warned) - _MOST_RANKED, "more with warnings")
    page.gap()
    advice = "Select one with --test and --gpu to see its refreshes, or pass --verbose for all."
    page.say(f"{_headline(report)}. {advice}", style="bold")


def _refreshes(page: Page, result: Result) -> None:
    page.gap()
    page.say(f"{result.title}: {count(len(result.history), 'version')}", style="bold", hang=4)
    width = max((len(metric.name) for metric in result.metrics), default=0)
    for index, refresh in enumerate(result.history):
        page.say(f"{refresh.date} {refresh.commit[:10]} {clip(refresh.reason, 200)}", 2, hang=4)
        moved = [level for level in refresh.levels if level.change != 0]
        if index and refresh.path != result.history[index - 1].path:
            page.say(f"renamed to {refresh.path}", 6, hang=2)
        if not moved:
            page.say(_why_no_levels(refresh), 6, "dim")
        for level in moved:
            change = "" if level.change is None else units.percent(level.change, signed=True)
            amount = units.amount(level.level, level.unit, 5)
            page.say(f"{level.metric:{width}}  {amount:>12}  {change:>8}".rstrip(), 6, hang=2)
    page.say("Overall:", 2, "bold")
    levels = tables.chained_levels(result)
    for metric in result.metrics:
        trend = phrases.sparkline(levels[metric.name])
        page.say(f"{metric.name}: {trend} {phrases.level(metric)}", 4, hang=2)
    for item in result.findings:
        show_finding(page, item)


def _why_no_levels(refresh: Refresh) -> str:
    return "no level changed" if refresh.levels else "no usable values"


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    few = len(results) <= _MOST_IN_FULL
    if not few:
        head = table_head(("Golden", "Metric", "From the oldest comparable version", "Trend"))
        ranking = Section("Most worsened", head, most_unfolded=sections.MOST_UNFOLDED)
        for result, metric, trend in _most_worsened(results):
            cells = (code(result.title), code(metric.name), prose(phrases.level(metric)), trend)
            ranking.add("warning", row(cells))
        yield ranking
    yield from sections.attention(results)
    if few:
        yield from map(_versions, results)
    yield sections.everything(
        report, results, folded=not few, outcome=lambda r: count(len(r.history), "version")
    )


def _versions(result: Result) -> Section:
    head = table_head(("Date", "Commit", "Reason", "Levels"))
    section = Section("Versions, newest first", f"{code(result.title)}\n\n{head}")
    for refresh in reversed(result.history):
        moves = [
            f"{code(level.metric)} {prose(units.amount(level.level, level.unit, 5))}"
            + (f" ({units.percent(level.change, signed=True)})" if level.change else "")
            for level in refresh.levels
            if level.change != 0
        ]
        cells = (prose(refresh.date), code(refresh.commit[:10]), prose(clip(refresh.reason, 200)))
        section.add("figure", row((*cells, listing(moves) or _why_no_levels(refresh))))
    return section


VIEW = CommandView(_text, _headline, markdown=_markdown, order=as_given)
