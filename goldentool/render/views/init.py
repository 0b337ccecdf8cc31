"""`init`: the proposed config and hook."""

from goldentool.model.report import Report
from goldentool.render.page import Page
from goldentool.render.view import CommandView


def _text(page: Page, report: Report, verbose: bool) -> None:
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
    if report.proposed_attributes and report.proposed_driver:
        page.gap()
        page.say("To merge goldens by metric, for .gitattributes:", style="bold")
        page.gap()
        page.verbatim(report.proposed_attributes)
        page.gap()
        page.say("And in each clone:", style="bold")
        page.gap()
        page.verbatim(report.proposed_driver)


VIEW = CommandView(_text)
