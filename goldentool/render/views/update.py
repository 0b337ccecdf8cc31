"""`update`: what was refused, what was left, and the commit."""

from collections import Counter
from collections.abc import Iterator

from goldentool.model.finding import UNALLOWABLE_CODES
from goldentool.model.report import Report, Result
from goldentool.model.words import count, quote
from goldentool.render import phrases, sections
from goldentool.render.budget import Section
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.text_result import show_concerns
from goldentool.render.view import CommandView, Outcome, by_rank


def _headline(report: Report) -> str:
    done = "updated" if report.written else "to update"
    words = {"refused": "refused", "updated": done, "left": "left", "unchanged": "unchanged"}
    return phrases.tally(Counter(result.action for result in report.results), words)


def _outcomes(report: Report) -> list[Outcome]:
    return [
        "failure" if result.blocked and result.action in (None, "refused") else None
        for result in report.results
    ]


def _text(page: Page, report: Report, verbose: bool) -> None:
    results = by_rank(report)
    for result in results:
        if result.action == "refused":
            page.gap()
            show_concerns(page, "REFUSED", result)
    failing = [r for r in results if r.action == "left" and r.red and r.diagnosis and report.ok]
    page.gap()
    for result in failing[: None if verbose else MOST_LISTED]:
        page.tagged("LEFT", f"{result.title}: {result.diagnosis and result.diagnosis.conclusion}")
    page.more(0 if verbose else len(failing) - MOST_LISTED, "more that still fail")
    for commit in report.commits:
        page.gap()
        lines = commit.message.splitlines()
        shown = lines if verbose or not report.written else lines[:40]
        page.verbatim("\n".join(shown), 4)
        page.more(len(lines) - len(shown), "more lines")
    updated = [result for result in results if result.action == "updated"]
    page.gap()
    page.say(_headline(report) + ".", style="bold")
    if warned := sum(bool(result.concerns) for result in updated):
        page.say(f"{count(warned, 'golden')} with warnings or overrides: read the commit message.")
    on = f" on {quote(report.branch)}" if report.branch else ""
    for commit in report.commits:
        if commit.sha:
            page.say(f"Committed {commit.sha[:10]}{on}: {commit.message.splitlines()[0]}", hang=2)
    if not report.ok:
        page.say("The guard refused, so nothing was written.")
        refused = (r for r in results if r.action == "refused")
        codes = {item.code for r in refused for item in r.findings if item.blocks}
        if flags := " ".join(f"--allow {code}" for code in sorted(codes - UNALLOWABLE_CODES)):
            page.say(f"If the change is meant, add {flags} --reason TEXT.")
    elif not report.commits:
        left = any(result.action == "left" and result.status == "pass" for result in results)
        page.say("Nothing to update." + " --all also takes goldens that differ but pass." * left)
    elif not report.written:
        page.say("A dry run: nothing was written.")
    elif not report.commits[0].sha:
        page.say("Written, but not committed.")


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    yield from sections.attention(report, results, labelled=True)
    yield from sections.next_steps(report)
    yield sections.by_metric(results)
    yield sections.everything(report, results)


VIEW = CommandView(
    _text,
    _headline,
    markdown=_markdown,
    outcomes=_outcomes,
    badge=lambda result: phrases.label(result).lower(),
)
