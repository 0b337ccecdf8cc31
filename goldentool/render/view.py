"""What the formats need to know about one command's report."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from goldentool.model.attention import urgency
from goldentool.model.report import Report, Result
from goldentool.model.words import count
from goldentool.render import overview, sections
from goldentool.render.budget import Section
from goldentool.render.page import Page

Outcome = Literal["failure", "error", "skipped"] | None
"""A JUnit case's outcome. None is a pass."""


def by_rank(report: Report) -> list[Result]:
    return sorted(report.results, key=urgency)


def as_given(report: Report) -> list[Result]:
    return list(report.results)


def verdict_outcome(result: Result, *, failed: bool) -> Outcome:
    if failed:
        return "error" if result.status == "error" else "failure"
    return None if result.status == "pass" else "skipped"


def _count_goldens(report: Report) -> str:
    return count(len(report.results), "golden")


def _no_summary(report: Report) -> list[str]:
    return []


def _fail_on_errors(report: Report) -> list[Outcome]:
    return ["failure" if result.blocked else None for result in report.results]


def _no_caution(report: Report) -> str | None:
    return None


@dataclass(frozen=True)
class CommandView:
    """Only `text` is required. Notices and the next command are added by each format."""

    text: Callable[[Page, Report, bool], None]
    """Writes the terminal's text. The flag is `--verbose`."""
    headline: Callable[[Report], str] = _count_goldens
    summary: Callable[[Report], list[str]] = _no_summary
    """Sentences below the headline, in Markdown and on the HTML page."""
    markdown: Callable[[Report, list[Result]], Iterable[Section]] = sections.usual
    """The sections below the headline, given the results in `order`."""
    order: Callable[[Report], list[Result]] = by_rank
    outcomes: Callable[[Report], list[Outcome]] = _fail_on_errors
    """For JUnit, one for each of the report's results."""
    badge: Callable[[Result], str] = overview.state
    """A result's state in one word, for the HTML page."""
    caution: Callable[[Report], str | None] = _no_caution
    """What a reader must know before running the next command."""
    places_notices: bool = False
    """`text` shows the report's notices itself."""
    sums_up_metrics: bool = False
    """The HTML page has the table by metric, and the picture of the moves by GPU."""
    annotates: bool = False
    """In GitHub Actions, findings are also shown beside their lines."""
    document: Callable[[Report, int | None], str | None] | None = None
    """The whole Markdown within a size limit, where it is to have no headline. Else None."""
    page: Callable[[Report], str] | None = None
    """An HTML page of the command's own."""
