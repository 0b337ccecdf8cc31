"""`history`: a few goldens' refreshes, or the suite ranked by how far it worsened."""

from goldentool.model import units
from goldentool.model.report import Report, Result
from goldentool.model.words import clip, count
from goldentool.render import phrases, tables
from goldentool.render.page import Page
from goldentool.render.text_result import show_finding
from goldentool.render.view import CommandView, as_given

_MOST_IN_FULL = 4


_MOST_RANKED = 20


def _text(page: Page, report: Report, verbose: bool) -> None:
    results = report.results
    if verbose or len(results) <= _MOST_IN_FULL:
        for result in results:
            _refreshes(page, result)
        return
    page.say("Most worsened, from the oldest comparable version to the newest:", style="bold")
    for result in [result for result in results if result.worsening > 0][:_MOST_RANKED]:
        metric = max(result.metrics, key=lambda metric: metric.worsening)
        trend = phrases.sparkline(tables.levels_of(result, metric.name))
        page.say(result.title, hang=4)
        page.say(f"{metric.name}: {phrases.level(metric)} {trend}", 2, hang=2)
    creeping = [result for result in results if result.has("creep")]
    page.gap()
    for result in creeping[:_MOST_RANKED]:
        page.tagged("WARNING", result.title)
        for item in result.findings:
            page.say(f"{item.code}: {item.message}", 2, hang=2)
    page.gap()
    page.say(
        f"{count(len(results), 'golden')}, {len(creeping):,} with creep. Select one with --test "
        "and --gpu to see its refreshes, or pass --verbose for all.",
        style="bold",
    )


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
            page.say("no level changed" if refresh.levels else "no usable values", 6, "dim")
        for level in moved:
            change = "" if level.change is None else units.percent(level.change, signed=True)
            amount = units.amount(level.level, level.unit, 5)
            page.verbatim(f"{level.metric:{width}}  {amount:>12}  {change:>8}", 6)
    page.say("Overall:", 2, "bold")
    for metric in result.metrics:
        trend = phrases.sparkline(tables.levels_of(result, metric.name))
        page.say(f"{metric.name}: {trend} {phrases.level(metric)}", 4, hang=2)
    for item in result.findings:
        show_finding(page, item)


VIEW = CommandView(_text, order=as_given)
