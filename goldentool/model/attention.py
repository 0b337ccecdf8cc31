"""The order in which a reader should meet results and findings."""

from collections.abc import Iterable
from dataclasses import replace

from goldentool.model.finding import SEVERITIES, Finding
from goldentool.model.report import Result
from goldentool.model.words import quote, quoted


def is_about_a_move(item: Finding) -> bool:
    """It says only how far a metric moved, so a figure or a shared shift can stand for it."""
    return item.code == "large-shift"


def urgency(result: Result) -> tuple[object, ...]:
    """A sort key: errors first, a gated metric above one that is not, then the largest move."""
    concerns = result.own_concerns
    if not concerns:
        return True, True, not result.concerns, result.golden
    names = {item.metric for item in concerns}
    flagged = [metric for metric in result.metrics if metric.name in names]
    gated = [metric for metric in flagged if metric.gated]
    only_ungated = not gated and len(flagged) == len(names)
    moved = [metric for metric in gated or flagged if metric.level_moved]
    return (
        not result.blocked,
        False,
        not gated,
        only_ungated,
        -max((max(metric.worsening, 0.0) for metric in moved), default=0.0),
        -max((abs(metric.change or 0.0) for metric in moved), default=0.0),
        not any(metric.role == "loss" for metric in gated),
        -max((metric.max_deviation or 0.0 for metric in gated or flagged), default=0.0),
        result.golden,
    )


def condensed(result: Result, findings: Iterable[Finding]) -> list[Finding]:
    """The gravest first, and those that differ only in their metric as one."""
    ungated = {metric.name for metric in result.metrics if not metric.gated}
    alike: dict[tuple[object, ...], list[Finding]] = {}
    for item in sorted(
        findings, key=lambda f: (SEVERITIES.index(f.severity), not f.blocks, f.metric in ungated)
    ):
        wording = item.message.replace(quote(item.metric), "") if item.metric else item.message
        alike.setdefault((item.code, item.allowed, item.file, wording), []).append(item)
    return [_as_one(first, others) for first, *others in alike.values()]


def _as_one(first: Finding, others: list[Finding]) -> Finding:
    names = [item.metric for item in others if item.metric and item.metric != first.metric]
    if not names:
        return first
    return replace(first, message=f"{first.message} The same for {quoted(dict.fromkeys(names))}.")
