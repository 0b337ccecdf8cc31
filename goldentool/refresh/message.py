"""The commit message of an update: the review of what it changes."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from goldentool.model import units
from goldentool.model.comparison import MetricResult
from goldentool.model.report import Report, Result
from goldentool.model.words import aligned, count, listing, printable
from goldentool.suite import trailers
from goldentool.suite.trailers import trailer

_WIDTH = 72
# Users' text is always indented, so that git cannot take it for a trailer or a comment.
_INDENT = "  "


def commit_message(results: Sequence[Result], update: Report, reason: str | None) -> str:
    paragraphs = [subject(results), *("\n".join(_golden(result)) for result in results)]
    lists = {
        "Left as they are": [f"{r.title}: {why}" for r in update.results if (why := why_left(r))],
        "Jobs without a result": [f"{job.job}: {job.reason}" for job in update.absent_jobs],
    }
    for heading, lines in lists.items():
        paragraphs += ["\n".join([heading, *(_INDENT + _inert(x) for x in lines)])] if lines else []
    paragraphs.append("\n".join(dict.fromkeys(_sources(results))))
    return "\n".join(["\n\n".join(paragraphs), *_overrides(results, reason)]) + "\n"


def subject(results: Sequence[Result]) -> str:
    gpus = listing(sorted({result.gpu for result in results if result.gpu}), 4)
    verb = "Add" if all(result.status == "new" for result in results) else "Refresh"
    noun = "golden" if len(results) == 1 else "goldens"
    start = " ".join(filter(None, (verb, gpus, noun, "of")))
    tests = sorted({result.test for result in results})
    groups = sorted({test.partition("/")[0] for test in tests})
    ends = [listing(tests, 4), listing((test.rpartition("/")[2] for test in tests), 4)]
    many = f"{count(len(tests), 'test')} in {listing(groups, 4)}" if len(tests) > 1 else ends[0]
    fitting = (end for end in ends if len(tests) <= 4 and len(start) + len(end) < _WIDTH)
    return _inert(f"{start} {next(fitting, many)}")


def _golden(result: Result) -> Iterator[str]:
    yield "* " + _inert(result.title)
    if result.diagnosis:
        yield from _wrapped(result.diagnosis.conclusion)
    elif result.status == "new":
        yield _INDENT + "A new golden."
    if rows := [_row(metric) for metric in result.metrics if metric.differs]:
        header = ("metric", "old", "new", "change", "largest")
        yield from (_INDENT + line for line in aligned([header, *rows]))
    for item in result.concerns:
        kind = "Allowed" if item.allowed else "Warning"
        yield from _wrapped(f"{kind} ({item.code}): {item.message}")


def _row(metric: MetricResult) -> tuple[str, ...]:
    if metric.golden_level is None or metric.run_level is None:
        return _inert(metric.name), "", "", "differs", ""
    return (
        _inert(metric.name),
        units.amount(metric.golden_level, metric.unit, 6),
        units.amount(metric.run_level, metric.unit, 6),
        units.percent(metric.change, signed=True),
        units.percent(metric.max_deviation),
    )


def _wrapped(text: str) -> list[str]:
    lines = textwrap.wrap(_inert(text), _WIDTH - 2, break_long_words=False, break_on_hyphens=False)
    return [_INDENT + line for line in lines]


def why_left(result: Result) -> str | None:
    """For a golden that will still be red after the update."""
    if result.action == "refused":
        codes = dict.fromkeys(item.code for item in result.findings if item.blocks)
        return f"refused: {', '.join(codes)}"
    if result.action == "left" and result.red and result.diagnosis:
        return f"still failing: {result.diagnosis.kind}"
    return None


def _inert(text: str) -> str:
    """Forges act on @name, #1 and !1 in a commit message or a title."""
    return re.sub(r"([@#!])(?=\w)", r"\1 ", printable(text))


def _sources(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        if (source := result.source) is not None:
            yield trailer(trailers.RUN_TRAILER, source.run)
            details = {
                trailers.URL_TRAILER: source.url,
                trailers.COMMIT_TRAILER: source.commit,
                trailers.JOB_TRAILER: source.job and f"{source.job} {result.golden}",
            }
            yield from (trailer(key, value) for key, value in details.items() if value)


def _overrides(results: Sequence[Result], reason: str | None) -> Iterator[str]:
    """Each reason follows the allowances that it covers."""
    by_reason: dict[str, list[str]] = {reason: []} if reason else {}
    for result in results:
        for item in result.findings:
            if item.allowed:
                by_reason.setdefault(item.allowed, []).append(f"{item.code} {result.golden}")
    for why, allowances in by_reason.items():
        yield from (trailer(trailers.ALLOW_TRAILER, value) for value in dict.fromkeys(allowances))
        yield trailer(trailers.REASON_TRAILER, why)
