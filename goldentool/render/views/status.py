"""`status`: what needs doing, and for a few tests the matrix by GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from goldentool.model.attention import condensed
from goldentool.model.report import Report, Result
from goldentool.model.words import count
from goldentool.render import overview, sections
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.view import CommandView, as_given

_MOST_TESTS_IN_MATRIX = 20
_STALE_AFTER_DAYS = 365
_MARKS = {"quarantined": "q", "unreferenced": "?"}
_LEGEND = (
    "Cells give the age in days. ! error, ~ warning, q quarantined, ? in no recipe, "
    "MISS needed by CI, . no golden."
)


@dataclass(frozen=True)
class _Chore:
    title: str
    advice: str
    entries: list[tuple[str, str]]
    """A golden's name, and what there is to say about it."""


def _chores(results: Sequence[Result]) -> list[_Chore]:
    in_use = sorted(filter(overview.matters_to_ci, results), key=lambda r: r.coverage != "used")
    aged = sorted(((_age(r) or 0, r.title) for r in in_use), key=lambda pair: -pair[0])
    known = [(r.title, f.message) for r in results for f in r.findings if f.code == "known-issue"]
    chores = [
        _Chore(
            "Missing",
            "CI runs these tests without a golden. Record a run of each.",
            [(result.title, "") for result in results if result.coverage == "missing"],
        ),
        _Chore(
            "Broken",
            "`goldentool validate` has the details.",
            [(r.title, _errors(r)) for r in in_use if r.blocked and r.coverage != "missing"],
        ),
        _Chore(
            "Not refreshed for over a year",
            "Check that these tests still run.",
            [(title, count(age, "day")) for age, title in aged if age > _STALE_AFTER_DAYS],
        ),
        _Chore("Known issues", "Remove each from the config once its test passes.", known),
    ]
    return [chore for chore in chores if chore.entries]


def _errors(result: Result) -> str:
    errors = condensed(result, [item for item in result.findings if item.blocks])
    return ", ".join(dict.fromkeys(item.code for item in errors))


def _age(result: Result) -> int | None:
    if result.last_changed is None:
        return None
    return max((date.today() - date.fromisoformat(result.last_changed)).days, 0)


def _present(report: Report) -> list[Result]:
    return [result for result in report.results if result.coverage != "missing"]


def _headline(report: Report) -> str:
    present = _present(report)
    headline = f"{count(len(present), 'golden')}: {overview.problems(present)}"
    missing = len(report.results) - len(present)
    return f"{headline}; {missing:,} missing" if missing else headline


def _summary(report: Report) -> list[str]:
    present, sentences = _present(report), []
    if uses := overview.tally(present, lambda result: result.coverage, overview.COVERAGE):
        sentences.append(f"{uses}.")
    if idle := sum(r.blocked and not overview.matters_to_ci(r) for r in present):
        sentences.append(f"CI does not read {idle:,} of those with errors.")
    return sentences


def _text(page: Page, report: Report, verbose: bool) -> None:
    page.say(_headline(report) + ".", style="bold")
    for sentence in _summary(report):
        page.say(sentence)
    most = None if verbose else MOST_LISTED
    for chore in _chores(report.results):
        page.gap()
        page.tagged(f"{chore.title} ({len(chore.entries):,}):", chore.advice)
        for name, remark in chore.entries[:most]:
            page.say(f"{name}: {remark}" if remark else name, 2, hang=4)
        page.more(len(chore.entries) - len(chore.entries[:most]))
    page.gap()
    for notice in report.notices[:most]:
        page.say(notice, hang=2)
    page.more(len(report.notices) - len(report.notices[:most]), "more notices")
    page.gap()
    if verbose or len({result.test for result in report.results}) <= _MOST_TESTS_IN_MATRIX:
        _matrix(page, report.results)
    else:
        page.say("For the matrix by test and GPU, select tests with --test, or pass --verbose.")
    if verbose:
        _unused(page, report.results)


def _matrix(page: Page, results: Sequence[Result]) -> None:
    cells: dict[str, dict[tuple[str, str], list[Result]]] = {}
    for result in results:
        column = (result.gpu or "-", "/".join(filter(None, (result.env, result.dtype))))
        cells.setdefault(result.test, {}).setdefault(column, []).append(result)
    columns = sorted({column for row in cells.values() for column in row})
    header = [*("\n".join(column).rstrip() for column in columns), "test"]
    rows = [[*(_cell(row.get(c, [])) for c in columns), test] for test, row in cells.items()]
    page.say(_LEGEND, style="dim")
    page.table(header, rows, indent=0, name=len(columns))


def _cell(results: list[Result]) -> str:
    """Several files may share a cell: cluster-named copies, and resumed halves."""
    if not results:
        return "."
    main = min(results, key=lambda r: (r.coverage != "missing", r.coverage != "used", r.resumed))
    if main.coverage == "missing":
        return "MISS"
    age = _age(main)
    defect = {"error": "!", "ok": ""}.get(overview.state(main), "~")
    return f"{'yes' if age is None else age}{defect}{_MARKS.get(main.coverage or '', '')}"


def _unused(page: Page, results: Sequence[Result]) -> None:
    for kind in ("quarantined", "unreferenced"):
        if paths := [result.golden for result in results if result.coverage == kind]:
            page.gap()
            page.say(f"{overview.COVERAGE[kind].capitalize()}:", style="bold")
            page.verbatim("\n".join(paths), 2)


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    for chore in _chores(results):
        section = Section(chore.title, f"{chore.advice}\n", most_unfolded=MOST_LISTED)
        for name, remark in chore.entries:
            section.add("warning", f"- {code(name)}" + (f": {prose(remark)}" if remark else ""))
        yield section
    yield sections.everything(report, results, outcome=overview.state)


VIEW = CommandView(_text, _headline, _summary, _markdown, order=as_given, places_notices=True)
