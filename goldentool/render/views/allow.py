"""`allow`: the errors that are overridden, and the commit that records it."""

from goldentool.model.report import Report
from goldentool.render.page import Page
from goldentool.render.view import CommandView


def _text(page: Page, report: Report, verbose: bool) -> None:
    for result in report.results:
        page.tagged("allowed", result.title)
        for item in result.findings:
            if item.allowed:
                page.say(item.message, 2, hang=2)
    page.gap()
    for commit in report.commits:
        subject = commit.message.partition("\n")[0]
        if commit.sha:
            page.say(f"Committed {commit.sha[:10]}: {subject}. Push it to clear the review.")
        else:
            page.verbatim(commit.message, 4)
            page.gap()
            page.say("A dry run: nothing was written.")


VIEW = CommandView(_text)
