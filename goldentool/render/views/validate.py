"""`validate`: counts, then the defects of the goldens that CI uses, each with its place."""

from collections.abc import Sequence

from goldentool.model.attention import condensed, urgency
from goldentool.model.finding import Finding
from goldentool.model.report import Report, Result
from goldentool.model.words import count
from goldentool.render import overview, phrases, sections
from goldentool.render.page import Page
from goldentool.render.text_result import show_finding
from goldentool.render.view import CommandView

# This leaves room for the closing lines within 100.
_MOST_LINES = 88


def _headline(report: Report) -> str:
    return f"{count(len(report.results), 'golden')} checked: {overview.problems(report.results)}"


def _summary(report: Report) -> list[str]:
    if len(report.results) <= sections.FEW or not any(r.concerns for r in report.results):
        return []
    sentences = []
    for kind, words in overview.COVERAGE.items():
        if results := [result for result in report.results if result.coverage == kind]:
            sentences.append(f"{len(results):,} {words}: {overview.problems(results)}.")
    return [*sentences, *overview.by_code(report.results)]


def _order(report: Report) -> list[Result]:
    def key(result: Result) -> tuple[object, ...]:
        in_daily_use = result.coverage == "used"
        return (
            not overview.matters_to_ci(result),
            not result.blocked,
            not in_daily_use,
            urgency(result),
        )

    return sorted(report.results, key=key)


def _text(page: Page, report: Report, verbose: bool) -> None:
    page.say(_headline(report) + ".", style="bold")
    for sentence in _summary(report):
        page.say(sentence, 2, hang=2)
    results = _order(report)
    page.gap()
    if verbose or len(results) == 1:
        for result in results:
            _in_full(page, result.golden, result.findings)
        return
    flawed = [result for result in results if result.concerns]
    listed = 0
    for result in flawed:
        entry = Page(page.width, page.splits_names)
        _in_short(entry, result)
        if listed and page.height + entry.height > _MOST_LINES:
            break
        page.extend(entry)
        listed += 1
    rest = flawed[listed:]
    page.more(len(rest), f"more goldens ({overview.problems(rest)})")
    if notes := sum(len(result.findings) - len(result.concerns) for result in results):
        page.gap()
        page.say(f"{count(notes, 'note')} not shown; --verbose lists them.")


def _in_full(page: Page, golden: str, findings: Sequence[Finding]) -> None:
    for item in findings:
        place = phrases.place(item) or golden
        both = f"{place}  {item.pointer or ''}".rstrip()
        fits = len(both) <= page.width
        page.verbatim(both if fits else place)
        show_finding(page, item, f" (at {item.pointer})" if item.pointer and not fits else "")


def _in_short(page: Page, result: Result) -> None:
    """A file is named once, with the place of its gravest finding."""
    findings = condensed(result, result.concerns)
    file = None
    for item in findings[: sections.FEW]:
        if file != (item.file or result.golden):
            file = item.file or result.golden
            page.verbatim(phrases.place(item) or file)
            show_finding(page, item)
        else:
            show_finding(page, item, f" (line {item.line})" if item.line else "")
    page.more(len(findings) - sections.FEW, "more in this file")


VIEW = CommandView(_text, _headline, _summary, order=_order, annotates=True)
