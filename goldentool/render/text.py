"""A report for a terminal or a CI log: failures first, and the next command last."""

from dataclasses import dataclass

from goldentool.model.finding import UNALLOWABLE_CODES
from goldentool.model.report import Group, Report, Result
from goldentool.model.words import count, quote
from goldentool.render import phrases, tables, text_suite
from goldentool.render.page import Page
from goldentool.render.text_result import describe, show_concerns, show_finding

_MOST_LISTED = 8


@dataclass(frozen=True)
class View:
    width: int = 80
    verbose: bool = False


def render(report: Report, view: View) -> Page:
    page = Page(view.width)
    bodies = {"validate": _validate, "update": _update, "review": _review, **text_suite.BODIES}
    bodies.get(report.command, _diff)(page, report, view.verbose)
    page.gap()
    if report.absent_jobs:
        page.say(f"No result from {count(len(report.absent_jobs), 'job')}:", style="yellow")
        for job in report.absent_jobs:
            page.say(f"{job.job}: {job.reason}", 2, hang=2)
    for notice in report.notices:
        page.say(notice)
    if report.request_url:
        page.verbatim(f"Request: {report.request_url}", style="bold")
    if report.next_command:
        page.gap()
        page.verbatim(f"Next: {report.next_command}".replace("\n", "\\n"), style="bold")
    return page


def _more(page: Page, hidden: int, what: str = "more") -> None:
    if hidden > 0:
        page.say(f"... and {hidden:,} {what}; --verbose lists them.", 2, "dim")


def _diff(page: Page, report: Report, verbose: bool) -> None:
    results = phrases.by_attention(report)
    plotted = any(metric.curve for result in results for metric in result.metrics)
    grouped = set() if verbose or plotted else {g for group in report.groups for g in group.goldens}
    alone = len(results) == 1
    for result in results:
        if result.red and result.golden not in grouped:
            describe(page, result, every_metric=verbose or (alone and result.status == "pass"))
    for group in report.groups:
        members = [
            r for r in results if r.red and r.golden in group.goldens and r.golden in grouped
        ]
        _group(page, group, members)
    notable = []
    for result in (result for result in results if not result.red):
        if verbose or alone or result.has("known-issue"):
            describe(page, result, every_metric=verbose or alone)
        elif result.concerns or result.status == "new":
            notable.append(result)
    listed = max(_MOST_LISTED, sum(result.blocked for result in notable))
    page.gap()
    for result in notable[:listed]:
        show_concerns(page, phrases.label(result), result)
    _more(page, len(notable) - listed, "more that are new or have warnings")
    page.gap()
    page.say(phrases.headline(report) + ".", style="bold")
    if report.not_in_run:
        page.say(f"Not in the run: {count(len(report.not_in_run), 'golden')}.")
    for path in report.not_in_run if verbose else ():
        page.verbatim(path, 2)


def _group(page: Page, group: Group, members: list[Result]) -> None:
    page.gap()
    by_gpu = ", ".join(f"{gpu}: {number:,}" for gpu, number in group.by_gpu.items())
    page.tagged("FAIL", f"{count(len(group.goldens), 'test')} in the same way ({by_gpu})")
    page.say(group.conclusion, 2, "bold")
    listed = max(_MOST_LISTED, sum(result.blocked for result in members))
    for result in members[:listed]:
        page.say(result.title, 2, hang=4)
        errors = [item.message for item in result.findings if item.blocks]
        figures = [f"{m.name}: {phrases.brief(m)}" for m in result.metrics if m.fails_test]
        for line in errors[:2] or figures[:2]:
            page.say(line, 4, hang=2)
    _more(page, len(members) - listed if members else 0)
    page.tagged("To do:", group.next_step, 2)


def _validate(page: Page, report: Report, verbose: bool) -> None:
    hidden = 0
    for result in phrases.by_attention(report):
        shown = result.findings if verbose or len(report.results) == 1 else result.concerns
        hidden += len(result.findings) - len(shown)
        for item in shown:
            page.verbatim(f"{phrases.place(item) or result.golden}  {item.pointer or ''}")
            show_finding(page, item)
    page.gap()
    page.say(phrases.headline(report) + ".", style="bold")
    if hidden:
        page.say(f"{count(hidden, 'older defect')} not counted; --verbose lists them.")


def _update(page: Page, report: Report, verbose: bool) -> None:
    results = phrases.by_attention(report)
    for result in results:
        if result.action == "refused":
            page.gap()
            show_concerns(page, "REFUSED", result)
    failing = [r for r in results if r.action == "left" and r.red and r.diagnosis and report.ok]
    page.gap()
    for result in failing[: None if verbose else _MOST_LISTED]:
        page.tagged("LEFT", f"{result.title}: {result.diagnosis and result.diagnosis.conclusion}")
    _more(page, 0 if verbose else len(failing) - _MOST_LISTED, "more that still fail")
    for commit in report.commits:
        page.gap()
        lines = commit.message.splitlines()
        shown = lines if verbose or not report.written else lines[:40]
        page.verbatim("\n".join(shown), 4)
        _more(page, len(lines) - len(shown), "more lines")
    updated = [result for result in results if result.action == "updated"]
    page.gap()
    page.say(phrases.headline(report) + ".", style="bold")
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


def _review(page: Page, report: Report, verbose: bool) -> None:
    results = phrases.by_attention(report)
    page.say(phrases.headline(report) + ".", style="bold")
    if not results:
        return
    page.say(phrases.change_counts(results) + ".")
    notable = [r for r in results if r.own_concerns]
    folded = (
        [r for r in notable if not r.blocked] if len(notable) > _MOST_LISTED and not verbose else []
    )
    page.gap()
    for result in notable[: len(notable) - len(folded)]:
        show_concerns(page, "ERROR" if result.blocked else "WARNING", result, siblings=False)
    for result in folded[:_MOST_LISTED]:
        page.tagged("WARNING", result.title)
        page.say(phrases.gist(result), 2, hang=2)
    _more(page, len(folded) - _MOST_LISTED, "more with warnings")
    lonely = [result for result in results if result.has(phrases.SIBLING)]
    page.gap()
    if verbose or len(lonely) <= 3:
        for result in lonely:
            page.tagged("WARNING", result.title)
            show_finding(
                page, next(item for item in result.findings if item.code == phrases.SIBLING)
            )
    else:
        text = f"{phrases.SIBLING}: {len(lonely):,} goldens leave another GPU or environment behind"
        page.tagged("warning", f"{text}; --verbose lists them.")
    if rows := tables.by_metric(results):
        page.gap()
        page.table(tables.BY_METRIC, rows)
        page.say("Worse and better count levels that moved past tolerance.", 2, "dim")
    page.gap()
    for result in results if verbose or len(results) <= _MOST_LISTED else ():
        source = f", from {result.renamed_from}" if result.renamed_from else ""
        page.say(f"{result.title}: {phrases.CHANGES[result.change or 'values']}{source}", hang=4)
        for metric in (metric for metric in result.metrics if metric.differs):
            moved = (
                phrases.level(metric) if metric.golden_level is not None else phrases.brief(metric)
            )
            page.say(f"{metric.name}: {moved}", 2, hang=2)
