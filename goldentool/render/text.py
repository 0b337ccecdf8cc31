"""A report for a terminal or a CI log: the command's own text, and the next command last."""

from dataclasses import dataclass

from goldentool.model.report import Report
from goldentool.model.words import count
from goldentool.render.page import Page
from goldentool.render.views import view_of


@dataclass(frozen=True)
class View:
    width: int = 80
    verbose: bool = False
    on_screen: bool = False


def render(report: Report, view: View) -> Page:
    page = Page(view.width, splits_names=view.on_screen)
    command = view_of(report)
    command.text(page, report, view.verbose)
    page.gap()
    if report.absent_jobs:
        page.say(f"No result from {count(len(report.absent_jobs), 'job')}:", style="yellow")
        for job in report.absent_jobs:
            page.say(f"{job.job}: {job.reason}", 2, hang=2)
    if not command.places_notices:
        for notice in report.notices:
            page.say(notice)
    if report.request_url:
        page.verbatim(f"Request: {report.request_url}", style="bold")
    if report.next_command:
        page.gap()
        if caution := command.caution(report):
            page.say(caution, style="yellow")
        page.verbatim(f"Next: {report.next_command}".replace("\n", "\\n"), style="bold")
    return page
