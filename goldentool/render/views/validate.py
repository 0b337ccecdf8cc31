"""`validate`: each defect, with its place in the file."""

from goldentool.model.report import Report
from goldentool.model.words import count
from goldentool.render import phrases
from goldentool.render.page import Page
from goldentool.render.text_result import show_finding
from goldentool.render.view import CommandView, by_rank


def _headline(report: Report) -> str:
    return f"{count(len(report.results), 'golden')} checked: {phrases.problems(report.results)}"


def _text(page: Page, report: Report, verbose: bool) -> None:
    hidden = 0
    for result in by_rank(report):
        shown = result.findings if verbose or len(report.results) == 1 else result.concerns
        hidden += len(result.findings) - len(shown)
        for item in shown:
            page.verbatim(f"{phrases.place(item) or result.golden}  {item.pointer or ''}")
            show_finding(page, item)
    page.gap()
    page.say(_headline(report) + ".", style="bold")
    if hidden:
        page.say(f"{count(hidden, 'older defect')} not counted; --verbose lists them.")


VIEW = CommandView(_text, _headline, annotates=True)
