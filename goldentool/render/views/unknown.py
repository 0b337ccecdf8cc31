"""A stored report of a command that this release does not have."""

from goldentool.model.report import Report
from goldentool.render.page import Page
from goldentool.render.text_result import describe
from goldentool.render.view import CommandView, by_rank


def _text(page: Page, report: Report, verbose: bool) -> None:
    for result in by_rank(report):
        if verbose or result.red or result.concerns:
            describe(page, result, every_metric=verbose)
    page.gap()
    page.say(VIEW.headline(report) + ".", style="bold")


VIEW = CommandView(_text)
