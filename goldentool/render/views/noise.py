"""`noise`: how far repeats differ, and a rule that would hold."""

from collections.abc import Iterator

from goldentool.model.report import Report, Result
from goldentool.model.words import count, listing
from goldentool.render import sections, tables
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose, row, table_head
from goldentool.render.page import Page
from goldentool.render.text_result import show_finding
from goldentool.render.view import CommandView


def _text(page: Page, report: Report, verbose: bool) -> None:
    for result in report.results:
        page.gap()
        page.say(f"{result.title}: {count(len(result.repeats) or 1, 'run')}", style="bold", hang=4)
        if result.noise:
            page.table(tables.NOISE, tables.noise(result))
        if result.repeats and result.status != "new":
            failed = sum(repeat.status != "pass" for repeat in result.repeats)
            page.say(f"{failed} of {len(result.repeats)} fail against today's golden.", 2)
        hopeless = [
            n.metric
            for n in result.noise
            if n.gated and n.failed_pairs and not (n.tolerance or n.step_at)
        ]
        if hopeless and not result.has("too-few-runs"):
            page.say(f"No useful tolerance holds for {listing(hopeless)}. Find the cause.", 2)
        for item in result.findings:
            show_finding(page, item)
    page.gap()
    page.say(
        "Method: each run in turn stands as the golden for up to seven others. Failing pairs show "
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


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    yield from sections.attention(results)
    noise = Section("Noise", table_head(("golden", *tables.NOISE)))
    for result in results:
        for name, *cells in tables.noise(result):
            noise.add("figure", row((code(result.title), code(name), *map(prose, cells))))
    yield noise
    yield sections.everything(report, results)


VIEW = CommandView(_text, markdown=_markdown)
