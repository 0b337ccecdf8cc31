"""How much repeats of one test differ, and a rule that would hold."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from goldentool.checks.arithmetic import deviations, level, median
from goldentool.checks.methods import Measurement, measure, timing_window
from goldentool.checks.warmup import settling_step
from goldentool.model.golden import Series
from goldentool.model.report import Noise
from goldentool.model.rule import Rule

LEAST_RUNS = 3
MARGIN = 1.5


def measure_noise(name: str, repeats: Sequence[Series], golden: Series | None, rule: Rule) -> Noise:
    """Each repeat in turn stands as the golden for each other one."""
    steps = repeats[0].steps
    for series in repeats:
        steps = np.intersect1d(steps, series.steps[series.finite])
    levels = [found for s in repeats if (found := level(s.at(steps), rule)) is not None]
    middle = median(np.array(levels)) if levels else None
    pairs = list(permutations(repeats, 2))
    seen = [measure(old, new, rule) for old, new in pairs]
    noise = Noise(
        name,
        rule.gated,
        failed_pairs=sum(not _passes(m) for m in seen),
        total_pairs=len(pairs),
        level=middle,
        spread=(max(levels) - min(levels)) / abs(middle) if middle else None,
        unit=rule.unit,
    )
    if rule.method == "window":
        settled = [settling_step(steps, s.at(steps), rule.tolerance) for s in repeats]
        if None not in settled:
            noise = replace(noise, settles_at=max(step or 0 for step in settled))
    if len(repeats) < LEAST_RUNS or not rule.gated or not len(steps):
        return noise
    against_golden = [(golden, run) for run in repeats if golden is not None]
    # A golden that every repeat fails is stale, which is no reason to loosen the rule.
    flaky = len({_passes(measure(old, new, rule)) for old, new in against_golden}) > 1
    if not noise.failed_pairs and not flaky:
        return noise
    return _propose(noise, pairs + against_golden * flaky, rule, int(steps[-1]))


def _propose(noise: Noise, pairs: list[tuple[Series, Series]], rule: Rule, last: int) -> Noise:
    window = timing_window(pairs[0][0], rule)
    if noise.settles_at is not None and len(window) and noise.settles_at > window.steps[0]:
        rule = replace(rule, window=(noise.settles_at, last))
        noise = replace(noise, window=rule.window)
    seen = [measure(old, new, rule) for old, new in pairs]
    if any(c.kind == "exact" and c.counts and not c.passed for m in seen for c in m.checks):
        noise = replace(noise, exact=False)
    needed = max(map(_needed_tolerance, seen))
    tolerance = (
        max(rule.tolerance, math.ceil(needed * MARGIN * 100) / 100) if needed < 0.66 else None
    )
    return replace(noise, tolerance=tolerance)


def _passes(measurement: Measurement) -> bool:
    return all(check.passed for check in measurement.checks if check.counts)


def _needed_tolerance(measurement: Measurement) -> float:
    """The deviation that remains once the points that may fail are set aside."""
    sizes = np.abs(deviations(measurement.golden, measurement.run))
    sizes[measurement.golden == measurement.run] = 0.0
    allowed = next(c.allowed_points for c in measurement.checks if c.kind == "approximate")
    ordered = np.sort(np.nan_to_num(sizes, nan=math.inf, posinf=math.inf))
    # For some sizes CI rejects exactly `allowed` failures, so one fewer is set aside.
    return float(ordered[-max(allowed, 1)]) if len(ordered) else math.inf
