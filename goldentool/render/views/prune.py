"""`prune`: the goldens that go and those that stay, by reason."""

from collections.abc import Iterator, Sequence

from goldentool.model.report import Report, Result
from goldentool.model.words import count
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.view import CommandView, as_given


def _headline(report: Report) -> str:
    unused = sum(result.change is not None for result in report.results)
    headline = f"{count(unused, 'unused golden')} {'removed' if report.written else 'to remove'}"
    kept = len(report.results) - unused
    return f"{headline}; {kept:,} more are in no recipe, but kept" if kept else headline


def _badge(result: Result) -> str:
    return "unused" if result.change else "kept"


def _by_reason(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in sorted(results, key=lambda result: result.change is None):
        groups.setdefault((_badge(result), result.reason or ""), []).append(result)
    return groups


def _text(page: Page, report: Report, verbose: bool) -> None:
    for (badge, reason), results in _by_reason(report.results).items():
        # What goes is listed whole, since that list is what a person has to check.
        shown = (
            results
            if verbose or (badge == "unused" and not report.written)
            else results[:MOST_LISTED]
        )
        page.gap()
        page.tagged(badge.upper(), f"({len(results):,}) {reason}")
        page.verbatim("\n".join(result.golden for result in shown), 2)
        page.more(len(results) - len(shown))
    page.gap()
    page.say(_headline(report) + ".", style="bold")


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    for (badge, reason), alike in _by_reason(results).items():
        section = Section(badge.title(), f"{prose(reason)}\n", most_unfolded=MOST_LISTED)
        for result in alike:
            section.add("figure", f"- {code(result.golden)}")
        yield section


VIEW = CommandView(_text, _headline, markdown=_markdown, order=as_given, badge=_badge)
