"""Findings about how the values moved."""

from collections.abc import Iterator

import numpy as np

from goldentool.checks.arithmetic import Shared, deviations, median, rounded
from goldentool.checks.verdict import Verdict
from goldentool.checks.warmup import find_warmup
from goldentool.model import units
from goldentool.model.comparison import MetricResult
from goldentool.model.finding import Finding, finding
from goldentool.model.rule import Rule
from goldentool.model.words import count, quote, quoted

# A stretch spans at most this share of the steps, and fails on at least this share of its own.
_STRETCH_SPAN = 0.25
_STRETCH_DENSITY = 0.8
_WORST_WARMUP = 0.5
_TOO_GOOD = -0.9
_LAST_POINTS = 3


def shift_findings(verdict: Verdict) -> Iterator[Finding]:
    for metric in verdict.metrics:
        warmup = find_warmup(verdict, metric) if metric.gated else None
        if warmup:
            yield warmup.as_finding()
        if not metric.differs:
            continue
        if metric.level_moved:
            yield _level_shift(metric)
        elif metric.name not in verdict.golden.metrics:
            yield from _changed_output(verdict, metric)
        elif metric.within_tolerance:
            continue
        elif bad_end := _bad_end(verdict, metric):
            yield bad_end
        elif not (warmup and warmup.agrees) or (metric.max_deviation or 0.0) > _WORST_WARMUP:
            yield from _same_level(verdict, metric)
    yield from _last_digits(verdict)


def _level_shift(metric: MetricResult) -> Finding:
    moved = units.movement(metric.golden_level, metric.run_level, metric.change, metric.unit)
    fact = f"{quote(metric.name)} went from {moved}"
    past = f"past its tolerance of {units.tolerance(metric.tolerance or 0.0)}"
    rose = (metric.run_level or 0.0) > (metric.golden_level or 0.0)
    if metric.better == "lower" and (metric.change or 0.0) <= _TOO_GOOD:
        return finding("large-shift", f"{fact}. That is too good to trust; check it.", metric.name)
    if metric.better == ("higher" if rose else "lower"):
        return finding("improvement", f"{fact}: better, {past}.", metric.name)
    if metric.gated and metric.better != "neither":
        return finding("regression", f"{fact}, {past}. Find the cause first.", metric.name)
    why = "It has no better direction" if metric.gated else "It is not gated"
    return finding("large-shift", f"{fact}, {past}. {why}; check that it is meant.", metric.name)


def _bad_end(verdict: Verdict, metric: MetricResult) -> Finding | None:
    """A run that turns bad in its last quarter has not moved its level, nor recovered."""
    rule, shared, seen = verdict.rules[metric.name], verdict.shared(metric.name), metric.compared
    if not metric.gated:
        return None
    if seen is not None:
        if seen.what != "mean" or rule.worsening(seen.change or 0.0) <= rule.tolerance:
            return None
        moved = units.movement(seen.golden, seen.run, seen.change, metric.unit)
        fact = f"went from {moved} in the mean that CI compares"
    else:
        signed = deviations(shared.golden[-_LAST_POINTS:], shared.run[-_LAST_POINTS:]).tolist()
        failing = np.isin(shared.steps[-_LAST_POINTS:], verdict.failing_steps[metric.name]).all()
        if not signed or not failing or min(map(rule.worsening, signed)) <= 2 * rule.tolerance:
            return None
        fact = f"ends {units.percent(abs(signed[-1]))} worse, and does not recover"
    return finding("regression", f"{quote(metric.name)} {fact}. Find the cause first.", metric.name)


def _changed_output(verdict: Verdict, metric: MetricResult) -> Iterator[Finding]:
    detail = metric.checks[0].detail
    if detail and metric.name in verdict.rules.names:
        message = f"{quote(metric.name)} changed in {detail}. Check that the output is sound."
        yield finding("large-shift", message, metric.name)


def _same_level(verdict: Verdict, metric: MetricResult) -> Iterator[Finding]:
    """A check fails although the level holds."""
    rule, shared, name = verdict.rules[metric.name], verdict.shared(metric.name), metric.name
    if metric.compared is not None:
        seen = metric.compared
        if metric.gated and seen.change is not None:
            moved = units.movement(seen.golden, seen.run, seen.change, metric.unit)
            message = f"The {seen.what} of {quote(name)} that CI compares went from {moved}, "
            yield finding("large-shift", message + "although its level holds.", name)
        return
    failing = np.flatnonzero(np.isin(shared.steps, verdict.failing_steps[name]))
    if len(failing) < len(verdict.failing_steps[name]) and len(failing) < 2:
        return  # Steps are missing or not finite, which other findings say.
    signed = deviations(shared.golden[failing], shared.run[failing])
    if _is_stretch(failing, len(shared.steps)):
        yield _localized(name, shared, failing, rule)
        if rule.direction != "neither" and rule.worsening(median(signed)) < 0:
            return
    if len(failing):
        largest = units.percent(float(np.abs(signed).max()))
        fact = f"is past its tolerance at {count(len(failing), 'point')}, by up to {largest}"
    else:
        fact = "has another shape"
    message = f"{quote(name)} {fact}, although its level holds. Look at the curve."
    yield finding("large-shift", message, name)


def _is_stretch(failing: np.ndarray, total: int) -> bool:
    if len(failing) < 2:
        return False
    span = int(failing[-1] - failing[0]) + 1
    return span <= _STRETCH_SPAN * total and len(failing) >= _STRETCH_DENSITY * span


def _localized(name: str, shared: Shared, failing: np.ndarray, rule: Rule) -> Finding:
    first, last = int(shared.steps[failing[0]]), int(shared.steps[failing[-1]])
    typical = median(shared.run[failing] - shared.golden[failing])
    message = (
        f"{quote(name)} fails in one stretch, steps {first} to {last}, where the run is "
        f"{units.direction(typical)}; its level holds."
    )
    if rule.high_water_mark:
        message += " Peak memory is a high-water mark, which starts again after a restart."
    return finding("localized", message, name, first)


def _last_digits(verdict: Verdict) -> Iterator[Finding]:
    exact = [
        metric
        for metric in verdict.metrics
        if metric.differs
        and metric.name in verdict.golden.metrics
        and verdict.rules[metric.name].exact
        and metric.within_tolerance
        and not verdict.run.approximate
    ]
    digits, drifted = [], []
    for metric in exact:
        shared = verdict.shared(metric.name)
        if np.array_equal(shared.golden, shared.run):
            continue
        if np.array_equal(rounded(shared.golden), rounded(shared.run)):
            digits.append(metric)
        elif metric.fails_test:
            drifted.append(metric)
    if digits:
        message = (
            f"{quoted(m.name for m in digits)}: equal at 5 decimals; only the precision differs."
        )
        yield finding("precision-only", message, digits[0].name)
    if drifted and all(metric.within_tolerance for metric in verdict.failures):
        sizes = [f"{quote(m.name)} by up to {units.percent(m.max_deviation)}" for m in drifted]
        message = f"Only exact checks fail: {', '.join(sizes)}."
        yield finding("numeric-drift", message, drifted[0].name)
