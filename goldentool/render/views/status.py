"""`status`: the suite by test and GPU."""

from collections import Counter
from datetime import date

from goldentool.model.report import Coverage, Report, Result
from goldentool.model.words import count
from goldentool.render import phrases
from goldentool.render.page import Page
from goldentool.render.view import CommandView, as_given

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


def _headline(report: Report) -> str:
    return f"{count(len(report.results), 'golden')}: {phrases.problems(report.results)}"


def _text(page: Page, report: Report, verbose: bool) -> None:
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
    page.say(_headline(report) + ".", style="bold")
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


VIEW = CommandView(_text, _headline, order=as_given)
