"""One golden's result as text."""

from goldentool.model.finding import Finding
from goldentool.model.report import Result
from goldentool.model.words import listing
from goldentool.render import phrases
from goldentool.render.page import Page
from goldentool.render.plot import plot


def describe(page: Page, result: Result, *, every_metric: bool = False) -> None:
    """One golden in full: conclusion, figures, findings and what to do."""
    page.gap()
    page.tagged(phrases.label(result), result.title)
    if result.diagnosis:
        page.say(result.diagnosis.conclusion, 2, "bold")
    if result.repeats:
        page.say(f"Repeats, the worst shown. {phrases.repeats(result)}", 2, hang=2)
    for metric in result.metrics:
        if metric.fails_test:
            page.say(f"{metric.name} {phrases.verdict(metric)}", 2, hang=4)
            for line in phrases.details(metric):
                page.say(line, 4, hang=2)
            for line in plot(metric, page.width - 4):
                page.verbatim(line, 4)
    others = [metric for metric in result.metrics if not metric.fails_test]
    for metric in others:
        if every_metric or not metric.passed:
            page.say(f"{metric.name} {phrases.verdict(metric)}: {phrases.brief(metric)}", 2, hang=4)
    if not every_metric and (passing := [metric.name for metric in others if metric.passed]):
        page.say(f"Passing: {listing(passing)}.", 2, hang=2)
    if result.resume_status == "pass":
        page.say("The resumed half reproduces the first, which is all that CI asks of it.", 2)
    for item in result.findings:
        if every_metric or not item.inherited or item.file == result.golden:
            show_finding(page, item, located=item.code in ("unreadable", "schema", "duplicate-key"))
    if result.diagnosis and not result.has("known-issue"):
        if result.diagnosis.kind == "unexplained":
            page.say(result.diagnosis.evidence, 2)
        page.tagged("To do:", result.diagnosis.next_step, 2)


def show_finding(page: Page, item: Finding, *, located: bool = False) -> None:
    where = f" ({phrases.place(item)})" if located and item.file else ""
    page.tagged(phrases.severity(item), f"{item.code}: {phrases.message(item)}{where}", 2)


def show_concerns(page: Page, tag: str, result: Result, *, siblings: bool = True) -> None:
    page.tagged(tag, result.title)
    for item in result.concerns if siblings else result.own_concerns:
        show_finding(page, item, located=item.blocks and item.line is not None)
    if result.config_changes:
        page.say(f"Its config changed too: {phrases.config_changes(result)}.", 2, hang=2)
