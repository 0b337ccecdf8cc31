"""`resolve`: what is left and why, the tests to rerun, and what was settled."""

from collections.abc import Iterator, Sequence

from goldentool.model.report import MergedMetric, Report, Result
from goldentool.model.words import count, listing
from goldentool.render import sections
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.text_result import show_findings
from goldentool.render.view import CommandView, Outcome, by_rank

_WAYS_OUT = (
    "Put each fresh run in with `goldentool update RUN --no-commit`, or choose a side with "
    "`goldentool resolve --ours` or `--theirs`, and --test and --gpu."
)


def _badge(result: Result) -> str:
    if result.action == "left":
        return "edited" if result.status == "skipped" else "left"
    return "settled" if result.action == "updated" else "merged by git"


def _those(report: Report, badge: str) -> list[Result]:
    return [result for result in by_rank(report) if _badge(result) == badge]


def _headline(report: Report) -> str:
    words = {
        "settled": "settled and staged" if report.written else "can be settled",
        "left": "left in conflict",
        "edited": "edited by you and kept",
    }
    files = {badge: len({r.golden for r in _those(report, badge)}) for badge in words}
    parts = [f"{number:,} {words[badge]}" for badge, number in files.items() if number]
    return ", ".join(parts) or (
        "Nothing settled" if report.exit_code else "No golden is in conflict"
    )


def _summary(report: Report) -> list[str]:
    if joined := sum(result.has("merge-joined") for result in report.results):
        return [
            f"{count(joined, 'golden')} with metrics from both sides, which no run has produced."
        ]
    return []


def _open_metrics(result: Result) -> list[MergedMetric]:
    """Those that the choice turns on. With none, whatever differs."""
    return [m for m in result.merged if m.gated and m.taken is None] or list(result.merged)


def _to_rerun(results: Sequence[Result]) -> Iterator[str]:
    by_gpu: dict[str, dict[str, None]] = {}
    for result in results:
        hardware = " ".join(filter(None, (result.gpu, result.env))) or "any GPU"
        by_gpu.setdefault(hardware, {})[result.test] = None
    for hardware, tests in sorted(by_gpu.items()):
        yield from (f"{hardware}: {test}" for test in sorted(tests))


def _origin(result: Result) -> str:
    taken = {
        side: listing(metric.name for metric in result.merged if metric.taken == side)
        for side in ("ours", "theirs")
    }
    sides = "; ".join(f"{side}: {names}" for side, names in taken.items() if names)
    return result.reason or sides or "The same values on both sides."


def _text(page: Page, report: Report, verbose: bool) -> None:
    left = _those(report, "left")
    for result in left:
        page.gap()
        page.tagged("LEFT", result.title)
        for item in result.concerns:
            page.say(item.message, 2)
        for metric in result.merged if verbose else _open_metrics(result)[:MOST_LISTED]:
            page.say(metric.name, 2, "bold")
            page.say(f"ours:   {metric.ours.summary}", 4, hang=8)
            page.say(f"theirs: {metric.theirs.summary}", 4, hang=8)
    for result in _those(report, "edited"):
        page.gap()
        page.tagged("KEPT", result.title)
        page.say(result.reason or "", 2)
    _settled(page, [*_those(report, "merged by git"), *_those(report, "settled")], verbose)
    if left:
        page.gap()
        page.say("To rerun on the merged code:", style="bold")
        for line in _to_rerun(left):
            page.say(line, 2, hang=2)
        page.say(_WAYS_OUT)
    page.gap()
    page.say(_headline(report) + ".", style="bold")
    for sentence in _summary(report):
        page.say(sentence if verbose else f"{sentence} --verbose lists them.")


def _settled(page: Page, results: list[Result], verbose: bool) -> None:
    in_full = verbose or len(results) <= sections.FEW
    notable = results if in_full else [result for result in results if result.concerns]
    shown = notable if verbose else notable[:MOST_LISTED]
    page.gap()
    for result in shown:
        page.tagged(_badge(result).upper(), result.title)
        if in_full and result.action == "updated":
            page.say(_origin(result), 2, hang=2)
        show_findings(page, result, result.findings if in_full else result.concerns)
    page.more(len(notable) - len(shown), "more with warnings")


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    def entry(result: Result) -> str | None:
        if _badge(result) == "edited":
            return f"- {code(result.title)}: {prose(result.reason or '')}"
        lines = [sections.concerns_entry(result)]
        for metric in _open_metrics(result)[:MOST_LISTED] if result.action == "left" else ():
            moves = f"ours {metric.ours.summary}; theirs {metric.theirs.summary}"
            lines.append(f"  - {code(metric.name)}: {prose(moves)}")
        return "\n".join(filter(None, lines))

    yield from sections.attention(results, entry, lambda result: result.action == "left")
    rerun = Section("To rerun", closing=f"\n{prose(_WAYS_OUT)}")
    for line in _to_rerun(_those(report, "left")):
        rerun.add("error", f"- {code(line)}")
    yield rerun
    yield sections.everything(report, results, outcome=_badge)


def _outcomes(report: Report) -> list[Outcome]:
    return ["failure" if result.action == "left" else None for result in report.results]


VIEW = CommandView(_text, _headline, _summary, _markdown, outcomes=_outcomes, badge=_badge)
