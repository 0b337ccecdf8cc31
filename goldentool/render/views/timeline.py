"""`timeline`: the suite's health, or a few tests' runs by date."""

from collections.abc import Iterator, Sequence

from goldentool.model.report import Group, Report, Result
from goldentool.model.timeline import GoldenChange, Timeline
from goldentool.model.words import count, listing, printable
from goldentool.render import phrases, ticket, timeline_phrases
from goldentool.render.budget import Section
from goldentool.render.escape import code, prose
from goldentool.render.page import MOST_LISTED, Page
from goldentool.render.timeline_phrases import HEADINGS, LEGEND, by_health, timeline_of
from goldentool.render.view import CommandView, Outcome, as_given, verdict_outcome

_MOST_IN_FULL = 4
_QUIET = ("passing", "unjudged")


def _text(page: Page, report: Report, verbose: bool) -> None:
    kinds = by_health(report.results)
    if not verbose and len(report.results) > 1:
        kinds = {kind: results for kind, results in kinds.items() if kind not in _QUIET}
        kinds |= _healed(report)
    in_full = verbose or sum(map(len, kinds.values())) <= _MOST_IN_FULL
    for kind, results in kinds.items():
        page.gap()
        page.say(f"{HEADINGS[kind]}:", style="bold")
        if in_full:
            for result in results:
                _in_full(page, result)
        else:
            _in_brief(page, results, report.groups)
    page.gap()
    if not in_full:
        page.say(f"{LEGEND} Select a test with --test to see its runs.", style="dim")
    page.say(timeline_phrases.headline(report) + ".", style="bold")
    _issues(page, report)


def _healed(report: Report) -> dict[str, list[Result]]:
    """A test that only passes still needs a person if it has a known issue."""
    passing = by_health(report.results).get("passing", ())
    healed = [result for result in passing if result.red]
    return {"passing": healed} if healed else {}


def _in_full(page: Page, result: Result) -> None:
    timeline = timeline_of(result)
    page.gap()
    page.tagged(phrases.label(result), result.title)
    page.say(timeline.conclusion, 2, "bold")
    _runs(page, timeline)
    for remark in timeline_phrases.remarks(result):
        page.say(remark, 2, hang=2)
    if timeline.is_failing and (failure := timeline.latest_failure) and failure.diagnosis:
        page.say(f"Latest failure: {failure.diagnosis[0]}", 2, hang=2)
        if not result.has("known-issue"):
            page.tagged("To do:", failure.next_step, 2)


def _runs(page: Page, timeline: Timeline) -> None:
    entries = timeline.entries
    folders = {entry.run.rstrip("/").rpartition("/")[0] for entry in entries}
    parent = folders.pop() if len(folders) == 1 else ""
    rows = []
    for entry in entries:
        run = entry.pipeline or printable(entry.run.removeprefix(parent).strip("/"))
        job = f"job {entry.job}" if entry.job else ""
        status = timeline_phrases.status(entry)
        rows.append((entry.date or "", "" if run == entry.date else run, job, status))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for entry, cells in zip(entries, rows, strict=True):
        _refreshes(page, entry.refreshes)
        start = "  ".join(c.ljust(width) for c, width in zip(cells, widths, strict=True) if width)
        details = timeline_phrases.figures(entry).replace("`", "")
        page.say(f"{start}  {details}".rstrip(), 4, hang=min(len(start) + 2, page.width // 3))
    _refreshes(page, timeline.later_refreshes)


def _refreshes(page: Page, changes: Sequence[GoldenChange]) -> None:
    for change in changes:
        page.say(f"{change.date}  {timeline_phrases.refresh(change)}", 4, "dim", hang=12)


def _in_brief(page: Page, results: list[Result], groups: Sequence[Group]) -> None:
    by_day: dict[str | None, list[Result]] = {}
    for result in results:
        by_day.setdefault(timeline_of(result).group, []).append(result)
    alone = by_day.pop(None, [])
    for day, members in by_day.items():
        group = next(group for group in groups if members[0].golden in group.goldens)
        _group(page, day or "", members, group.next_step)
    for result in alone:
        timeline = timeline_of(result)
        page.gap()
        page.tagged(phrases.label(result), result.title)
        page.say(f"{timeline_phrases.strip(timeline)}  {timeline.conclusion}", 2, hang=2)
        if timeline.latest_failure and timeline.pattern != "recovered":
            entry = timeline.entry(timeline.latest_failure.run)
            page.say(f"{entry.day}: {timeline_phrases.figures(entry)}", 2, hang=2)
        for remark in timeline_phrases.remarks(result):
            page.say(remark, 2, hang=2)


def _group(page: Page, day: str, members: list[Result], next_step: str) -> None:
    gpus = listing(dict.fromkeys(result.gpu or "unnamed" for result in members))
    page.gap()
    page.tagged("FAIL", f"{count(len(members), 'test')} broken since {day} ({gpus})")
    for result in members[:MOST_LISTED]:
        page.say(result.title, 2, hang=4)
        page.say(timeline_phrases.figures(timeline_of(result).verdicts[-1]), 4, hang=2)
    page.more(len(members) - MOST_LISTED)
    ranges = dict.fromkeys(filter(None, (timeline_of(result).suspects for result in members)))
    for suspects in list(ranges)[:MOST_LISTED]:
        page.say(timeline_phrases.commits_to_search(suspects), 2, hang=2)
    page.tagged("To do:", next_step, 2)


def _issues(page: Page, report: Report) -> None:
    page.gap()
    for issue in report.issues:
        page.say(timeline_phrases.issue_line(issue, report.written), hang=2)
        if issue.url:
            page.verbatim(issue.url, 2)
        if issue.body:
            page.gap()
            page.verbatim(issue.body, 4)
            page.gap()
    for words, entries in _known_issue_entries(report):
        page.gap()
        page.say(words, style="bold")
        page.gap()
        page.verbatim(entries)


def _known_issue_entries(report: Report) -> Iterator[tuple[str, str]]:
    if report.proposed_config:
        yield (
            "To let these fail until they are mended, add to goldentool.toml:",
            report.proposed_config,
        )
    if report.obsolete_config:
        yield "These pass again, so remove from goldentool.toml:", report.obsolete_config


def _markdown(report: Report, results: list[Result]) -> Iterator[Section]:
    groups = Section()
    for group in report.groups:
        advice = prose(f"{group.conclusion} {group.next_step}")
        groups.add("error", f"- **{count(len(group.goldens), 'test')}** together. {advice}")
    yield groups
    for kind, members in by_health(results).items():
        if kind in _QUIET and not any(result.red for result in members):
            folded = Section(f"{HEADINGS[kind]}: {len(members):,}", folded=True)
            yield folded.add("detail", ", ".join(code(result.title) for result in members))
        else:
            yield ticket.overview(members, HEADINGS[kind])
    yield Section().add("summary", LEGEND)
    issues = Section("Issues")
    for issue in report.issues:
        issues.add("warning", f"- {prose(timeline_phrases.issue_line(issue, report.written))}")
    yield issues


def _document(report: Report, limit: int | None) -> str | None:
    """One test's Markdown is its ticket."""
    if len(report.results) != 1:
        return None
    return ticket.document(report.results[0], report.notices, limit)


def _page(report: Report) -> str:
    from goldentool.render import timeline_page  # Needs the `html` extra.

    return timeline_page.render(report)


def _outcomes(report: Report) -> list[Outcome]:
    return [verdict_outcome(result, failed=result.red) for result in report.results]


VIEW = CommandView(
    _text,
    timeline_phrases.headline,
    markdown=_markdown,
    order=as_given,
    outcomes=_outcomes,
    document=_document,
    page=_page,
)
