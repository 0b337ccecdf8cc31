"""Text for the commands that look at the whole suite, or across time."""

from collections import Counter
from collections.abc import Callable
from datetime import date

from goldentool.model import units
from goldentool.model.report import Coverage, Report, Result
from goldentool.model.words import clip, count, listing
from goldentool.render import phrases, tables
from goldentool.render.page import Page
from goldentool.render.text_result import show_finding

_MOST_IN_FULL = 4
_MOST_RANKED = 20
_LISTED: tuple[Coverage, ...] = ("missing", "quarantined", "unreferenced")
_MARKS = {"quarantined": "q", "unreferenced": "?"}
_COVERAGE: dict[Coverage | None, str] = {
    "used": "used by CI",
    "missing": "missing",
    "quarantined": "quarantined",
    "release": "of release tests",
    "resume-copy": "copies of resumed halves",
    "unreferenced": "in no recipe",
}


def _status(page: Page, report: Report, verbose: bool) -> None:
    cells: dict[str, dict[tuple[str, str], list[Result]]] = {}
    for result in report.results:
        column = (result.gpu or "-", "/".join(filter(None, (result.env, result.dtype))))
        cells.setdefault(result.test, {}).setdefault(column, []).append(result)
    columns = sorted({column for row in cells.values() for column in row})
    width = max(6, *(len(part) + 1 for column in columns for part in column))
    for part in range(2):
        names = "".join(column[part].ljust(width) for column in columns)
        page.verbatim(names + "test" * part, style="dim")
    for test, row in cells.items():
        page.verbatim("".join(_cell(row.get(column, [])).ljust(width) for column in columns) + test)
    page.gap()
    page.say(
        "Cells give the age in days. ! error, ~ warning, q quarantined, ? in no recipe, "
        "MISS needed by CI, . no golden.",
        style="dim",
    )
    for kind in _LISTED:
        listed = [result for result in report.results if result.coverage == kind]
        if listed and (verbose or kind == "missing"):
            page.gap()
            page.say(f"{_COVERAGE[kind].capitalize()}:", style="bold")
            page.verbatim("\n".join(result.golden for result in listed), 2)
    page.gap()
    page.say(phrases.headline(report) + ".", style="bold")
    kinds = Counter(result.coverage for result in report.results)
    if tally := [f"{kinds[kind]:,} {word}" for kind, word in _COVERAGE.items() if kind in kinds]:
        page.say(", ".join(tally) + ". --verbose lists the unused files.")
    codes = Counter(code for r in report.results for code in {item.code for item in r.concerns})
    if codes:
        found = ", ".join(f"{code} {number:,}" for code, number in codes.most_common())
        page.say(f"Files by defect: {found}. `goldentool validate` has the details.")


def _cell(results: list[Result]) -> str:
    """Several files may share a cell: cluster-named copies, and resumed halves."""
    if not results:
        return "."
    main = min(results, key=lambda r: (r.coverage != "missing", r.coverage != "used", r.resumed))
    if main.coverage == "missing":
        return "MISS"
    changed = main.last_changed and date.fromisoformat(main.last_changed)
    age = str(max((date.today() - changed).days, 0)) if changed else "yes"
    defect = "!" if main.blocked else "~" * bool(main.concerns)
    return age + defect + _MARKS.get(main.coverage or "", "")


def _history(page: Page, report: Report, verbose: bool) -> None:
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


def _noise(page: Page, report: Report, verbose: bool) -> None:
    for result in report.results:
        page.gap()
        page.say(f"{result.title}: {count(len(result.repeats) or 1, 'run')}", style="bold", hang=4)
        if result.noise:
            page.table(tables.NOISE, tables.noise(result))
        if result.repeats and result.status != "new":
            failed = sum(repeat.status != "pass" for repeat in result.repeats)
            page.say(f"{failed} of {len(result.repeats)} fail against today's golden.", 2)
        hopeless = [
            n.metric for n in result.noise if n.gated and n.failed_pairs and not n.tolerance
        ]
        if hopeless and not result.has("too-few-runs"):
            page.say(f"No useful tolerance holds for {listing(hopeless)}. Find the cause.", 2)
        for item in result.findings:
            show_finding(page, item)
    page.gap()
    page.say(
        "Method: each run in turn stands as the golden for each other one, and failing pairs show "
        "how often today's rule fails an unchanged build. Spread is the range of the runs' levels. "
        "Timing settles at the first of five points in a row within tolerance of its level. A "
        "proposed tolerance is 1.5 times the largest deviation seen, and never less than today's. "
        "Few runs understate the noise.",
        style="dim",
    )
    page.gap()
    if report.proposed_config:
        page.say("This would hold. Paste it into goldentool.toml:", style="bold")
        page.gap()
        page.verbatim(report.proposed_config)
    elif not all(result.has("too-few-runs") for result in report.results):
        page.say("There is no rule to propose.", style="bold")


def _init(page: Page, report: Report, verbose: bool) -> None:
    if report.proposed_config:
        page.say(
            "Written to goldentool.toml:" if report.written else "For goldentool.toml:",
            style="bold",
        )
        page.gap()
        page.verbatim(report.proposed_config)
        page.gap()
    page.say("For .pre-commit-config.yaml, under `repos:`", style="bold")
    page.gap()
    page.verbatim(report.proposed_hook or "")


BODIES: dict[str, Callable[[Page, Report, bool], None]] = {
    "status": _status,
    "history": _history,
    "noise": _noise,
    "init": _init,
}
