"""A test's timeline as a bug report that can be filed as it is."""

import re
import shlex
from collections.abc import Iterator, Sequence

from goldentool.model import units
from goldentool.model.comparison import MetricResult
from goldentool.model.report import Result
from goldentool.model.timeline import Entry, Failure, GoldenChange
from goldentool.model.words import clip, listing, quote, quoted
from goldentool.render import phrases, timeline_phrases
from goldentool.render.budget import Section, fit
from goldentool.render.escape import block, code, prose, row, table_head
from goldentool.render.timeline_phrases import timeline_of

_LONGEST_TITLE = 200
_PLAIN_URL = re.compile(r"https?://[\w.:/-]+", re.ASCII)
# A forge resolves mentions and references in a title too, and it has no code spans.
_NOT_FOR_TITLES = re.compile(r"[^\w .,:()+/-]|://")
_MOST_IN_FULL = 3
_DEVIATIONS = (
    *("Metric", "Tolerance", "Failed points", "Allowed"),
    *("Largest deviation", "Median failing", "Example"),
)


def title(results: Sequence[Result]) -> str:
    """Several results are one test in several environments, or a group."""
    first = results[0]
    tests = {(result.test, result.gpu) for result in results}
    if len(tests) == 1:
        case = clip(first.test.rpartition("/")[2] or first.golden, 120)
        who = " ".join(filter(None, (first.gpu and first.gpu.upper(), case)))
    else:
        timeline = timeline_of(first)
        since = f" broken since {timeline.group}" if timeline.group else ""
        who = f"{len(tests)} tests{since}"
    return clip(_NOT_FOR_TITLES.sub("_", f"{who}: {_symptom(results)}"), _LONGEST_TITLE)


def document(result: Result, notices: Sequence[str], limit: int | None) -> str:
    notes = Section()
    for notice in notices:
        notes.add("warning", f"- Note: {prose(notice)}")
    heading = Section().add("essential", f"# {prose(title([result]))}")
    return fit([heading, *_sections(result), notes], limit)


def body(results: Sequence[Result], limit: int) -> str:
    if len(results) == 1:
        return fit(list(_sections(results[0])), limit)
    sections = [overview(results), Section().add("essential", timeline_phrases.LEGEND)]
    for result in sorted(results, key=lambda r: not timeline_of(r).is_failing)[:_MOST_IN_FULL]:
        sections.append(Section().add("essential", f"## {code(result.title)}"))
        sections += _sections(result)
    return fit(sections, limit)


def news(results: Sequence[Result], limit: int) -> str:
    """A comment on a recovery or a relapse, since an edit of the description notifies nobody."""
    lines = Section()
    for result in results:
        lines.add("error", f"- {code(result.title)}: {prose(timeline_of(result).conclusion)}")
    failing = any(timeline_of(result).is_failing for result in results)
    opening = "This fails again." if failing else "This has recovered, so the issue can be closed."
    return fit([Section().add("essential", opening), lines], limit)


def overview(results: Sequence[Result], heading: str = "") -> Section:
    section = Section(heading, table_head(("Test", "Runs", "Conclusion", "Latest failure")))
    for result in results:
        timeline = timeline_of(result)
        failure = timeline.latest_failure
        figures = timeline_phrases.figures(timeline.entry(failure.run)) if failure else ""
        said = " ".join((timeline.conclusion, *timeline_phrases.remarks(result)))
        cells = (code(result.title), code(timeline_phrases.strip(timeline)), prose(said))
        section.add("error" if result.red else "warning", row((*cells, prose(figures))))
    return section


def link(text: str, url: str | None) -> str:
    return f"[{code(text)}]({url})" if url and _PLAIN_URL.fullmatch(url) else code(text)


def _symptom(results: Sequence[Result]) -> str:
    metrics: list[str] = []
    others: list[str] = []
    for timeline in map(timeline_of, results):
        if timeline.latest_failure:
            entry = timeline.entry(timeline.latest_failure.run)
            if entry.readings:
                metrics += entry.failing
            else:
                others += entry.signature
    if metrics:
        others.append(f"{listing(dict.fromkeys(metrics), 3)} mismatch")
    return ", ".join(dict.fromkeys(others)) or "no failure"


def _sections(result: Result) -> Iterator[Section]:
    timeline = timeline_of(result)
    failure = timeline.latest_failure
    opening = f"{_what_fails(result, failure)} " if failure else ""
    yield Section().add("essential", prose(opening + timeline.conclusion))
    remarks = Section()
    for remark in timeline_phrases.remarks(result):
        remarks.add("error", f"- {prose(remark)}")
    yield remarks
    if failure:
        facts = (f"- {name}: {value}" for name, value in _facts(result, failure))
        yield Section("Latest failing run").add("error", "\n".join(facts))
    yield _history(result)
    if failure is None:
        return
    yield from _deviations(timeline.entry(failure.run), failure)
    diagnosis = Section("Diagnosis")
    for sentence in filter(
        None, (*failure.diagnosis, failure.next_step and f"To do: {failure.next_step}")
    ):
        diagnosis.add("error", f"- {prose(sentence)}")
    yield diagnosis
    yield _reproduce(result, failure)


def _what_fails(result: Result, failure: Failure) -> str:
    timeline = timeline_of(result)
    entry = timeline.entry(failure.run)
    verb = "fails" if timeline.is_failing else "last failed"
    when = "" if timeline.is_failing else f" in the run of {entry.day}"
    if entry.readings:
        return f"{quote(result.title)} {verb} its golden check on {quoted(entry.failing)}{when}."
    return f"{quote(result.title)} {verb}{when}: {listing(entry.signature)}."


def _facts(result: Result, failure: Failure) -> Iterator[tuple[str, str]]:
    entry = timeline_of(result).entry(failure.run)
    if entry.date:
        yield "Date", entry.date
    if entry.pipeline:
        yield "Pipeline", link(entry.pipeline, entry.url)
    else:
        yield "Run", code(entry.run)
    if entry.child_pipeline:
        project, found, _ = (entry.job_url or "").rpartition("/jobs/")
        url = f"{project}/pipelines/{entry.child_pipeline}" if found else None
        yield "Child pipeline", link(entry.child_pipeline, url)
    if entry.job:
        yield "Job", link(entry.job, entry.job_url)
    if entry.commit:
        subject = f" {code(clip(entry.subject, 200))}" if entry.subject else ""
        yield "Commit", code(entry.commit[:10]) + subject
    folder, _, name = result.golden.rpartition("/")
    yield "Test folder", code(folder or ".")
    yield "Golden", code(name) + (f" as of {code(entry.golden_at[:10])}" if entry.golden_at else "")


def _history(result: Result) -> Section:
    """Newest first, so that the oldest rows are the ones that a size limit drops."""
    timeline = timeline_of(result)
    has_jobs = any(entry.job for entry in timeline.entries)

    def line(date: str, run: str, job: str, status: str, failure: str) -> str:
        return row((date, run, job, status, failure) if has_jobs else (date, run, status, failure))

    def refreshes(changes: Sequence[GoldenChange]) -> None:
        for change in reversed(changes):
            said = prose(timeline_phrases.refresh(change))
            section.add("figure", line(change.date, "", "", "", said))

    names = ["Date", "Run", "Job", "Status", "Details"]
    if not has_jobs:
        names.remove("Job")
    section = Section("History", table_head(names))
    refreshes(timeline.later_refreshes)
    for entry in reversed(timeline.entries):
        run = link(entry.pipeline or entry.run, entry.url)
        job = link(entry.job, entry.job_url) if entry.job else ""
        status = timeline_phrases.status(entry)
        status = f"**{status}**" if entry.failed else status
        details = prose(timeline_phrases.figures(entry))
        section.add("figure", line(entry.date or "", run, job, status, details))
        refreshes(entry.refreshes)
    return section


def _deviations(entry: Entry, failure: Failure) -> Iterator[Section]:
    if not entry.readings:  # The run is spoilt, so its figures would mislead.
        return
    table = Section("Deviation", table_head(_DEVIATIONS))
    for metric in failure.metrics:
        if metric.fails_test:
            table.add("error", row((code(metric.name), *map(prose, _deviation(metric)))))
    yield table
    others = [metric for metric in failure.metrics if not metric.fails_test]
    for passed, words in ((True, "Metrics that pass"), (False, "Not gated, but failing too")):
        if names := [code(metric.name) for metric in others if metric.passed == passed]:
            yield Section().add("warning", f"{words}: {listing(names, 30)}.")


def _deviation(metric: MetricResult) -> tuple[str, ...]:
    check = [check for check in metric.checks if check.counts and not check.passed][-1]
    failed = f"{check.failed_points:,} of {check.total_points:,}"
    if metric.worst is not None and not check.detail:
        example = f"step {metric.worst.step}: {phrases.against(metric.worst, metric.unit)}"
    else:
        example = phrases.brief(metric)
    return (
        "exact" if check.kind == "exact" else phrases.tolerance(metric),
        failed,
        f"{check.allowed_points:,}",
        units.percent(metric.max_deviation),
        units.percent(metric.median_failing_deviation),
        example,
    )


def _reproduce(result: Result, failure: Failure) -> Section:
    timeline = timeline_of(result)
    entry, section = timeline.entry(failure.run), Section("How to reproduce")
    if timeline.reproduce:
        checkout = f"git checkout {shlex.quote(entry.commit)}\n" if entry.commit else ""
        section.add("error", block(checkout + timeline.reproduce, "sh") + "\n")
    if entry.status == "fail":
        run = f"./{entry.run}" if entry.run.startswith("-") else entry.run
        words = ["goldentool", "diff", run, "--test", result.test]
        words += ["--gpu", result.gpu] if result.gpu else []
        command = block(shlex.join([*words, "--plot"]), "sh")
        section.add("warning", f"To see the failing run's curves:\n\n{command}")
    return section
