"""CI's verdict on a run, with the figures behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from goldentool.checks import curves, outputs
from goldentool.checks.arithmetic import Shared, deviations, finite, median, relative_change
from goldentool.checks.methods import Measurement, measure
from goldentool.model.comparison import Check, Example, MetricResult
from goldentool.model.golden import NO_POINTS, STEP_FORMATS, Golden, Series, Steps
from goldentool.model.report import Status
from goldentool.model.rule import Rule
from goldentool.profiles.rulebook import OUTPUTS, Rulebook


@dataclass(frozen=True)
class Verdict:
    golden: Golden
    run: Golden
    rules: Rulebook
    metrics: tuple[MetricResult, ...]
    failing_steps: Mapping[str, Steps]

    @property
    def failures(self) -> list[MetricResult]:
        return [metric for metric in self.metrics if metric.fails_test]

    @property
    def status(self) -> Status:
        if self.rules.config.skipped:
            return "skipped"
        return "fail" if self.failures or self.golden.is_empty else "pass"

    @property
    def names(self) -> list[str]:
        """The judged metrics that the golden has."""
        return [metric.name for metric in self.metrics if metric.name in self.rules.names]

    def shared(self, name: str) -> Shared:
        return Shared.of(*(g.metrics.get(name, NO_POINTS) for g in (self.golden, self.run)))


def comparable(golden: Golden, run: Golden) -> bool:
    formats = {golden.format, run.format}
    return len(formats) == 1 or formats <= set(STEP_FORMATS) or golden.is_empty or run.is_empty


def judge(golden: Golden, run: Golden, rules: Rulebook, *, with_curves: bool = False) -> Verdict:
    results, failing_steps = [], {}
    for name in (*rules.names, *rules.absent):
        rule = rules[name]
        if golden.requests and name in OUTPUTS:
            results.append(outputs.compare_output(name, golden, run, rule))
            continue
        old, new = golden.metrics.get(name, NO_POINTS), run.metrics.get(name)
        if run.approximate:
            old, rule = _as_logged(old, new, run, rule), replace(rule, exact=False)
        measured = measure(old, new or NO_POINTS, rule)
        result = _figures(name, old, new or NO_POINTS, rule, measured)
        if extra := _presence(old, new, rule):
            failed = tuple(replace(check, passed=False) for check in result.checks)
            checks = result.checks if new else failed
            result = replace(result, checks=(*checks, extra))
        failing_steps[name] = (
            measured.steps[:0] if measured.compared else measured.steps[measured.failing]
        )
        if with_curves and not old.scalar and (len(old) or new):
            result = replace(result, curve=curves.curve(old, new or NO_POINTS, failing_steps[name]))
        results.append(result)
    if golden.requests and (requests := outputs.compare_requests(golden, run, rules)):
        results.append(requests)
    return Verdict(golden, run, rules, tuple(results), failing_steps)


def _as_logged(golden: Series, logged: Series | None, run: Golden, rule: Rule) -> Series:
    """A log prints some steps only, so those that it passes over are not held against it."""
    if not logged or golden.scalar or not len(run.longest):
        return golden
    span = logged_span(logged, run, rule)
    gap = span.interval or int(span.steps[0]) or 1
    outside = (golden.steps >= span.last_step + gap) | (golden.steps <= span.steps[0] - gap)
    return golden.where(np.isin(golden.steps, logged.steps) | outside)


def logged_span(series: Series, run: Golden, rule: Rule) -> Series:
    """What shows how far a metric got. A log prints memory at its start only."""
    return run.longest if run.approximate and rule.is_memory else series


def _presence(old: Series, new: Series | None, rule: Rule) -> Check | None:
    if (rule.gated and not len(old)) or (new is None and (rule.gated or rule.required)):
        side = "run" if len(old) else "golden"
        return Check("present", False, 1, detail=f"the {side} does not have it")
    if rule.all_steps and new is not None:
        missing = int((~np.isin(old.steps, new.steps)).sum())
        if missing:
            return Check(
                "steps", False, missing, len(old), detail=f"the run lacks {missing:,} steps"
            )
    return None


def _figures(name: str, old: Series, new: Series, rule: Rule, seen: Measurement) -> MetricResult:
    shared = Shared.of(old, new)
    levels = shared.levels(rule)
    signed = deviations(seen.golden, seen.run)
    measurable = np.isfinite(signed)
    sizes = np.where(measurable, np.abs(signed), -1.0)
    diverging = seen.unequal if rule.exact and seen.unequal is not None else seen.failing
    stepwise = seen.compared is None and not old.scalar
    differs = not old.same_as(new)
    failed = not all(check.passed for check in seen.checks if check.counts)
    return MetricResult(
        name,
        rule.gated,
        max_deviation=float(sizes.max()) if measurable.any() else None,
        median_failing_deviation=finite(median(sizes[seen.failing & measurable])),
        change=relative_change(*levels),
        checks=seen.checks,
        differs=differs,
        tolerance=rule.tolerance,
        upper_tolerance=rule.upper_tolerance,
        absolute_tolerance=rule.absolute_tolerance or None,
        better=rule.direction,
        unit=rule.unit,
        role=rule.role,
        golden_level=levels[0],
        run_level=levels[1],
        first_diverging_step=(
            int(seen.steps[diverging.argmax()]) if stepwise and diverging.any() else None
        ),
        worst=_worst(seen, sizes) if differs and seen.compared is None else None,
        compared=seen.compared,
        window=seen.window or rule.window,
        upstream_mean_relative_difference=_upstream_figure(shared),
        trend=curves.trend(shared) if failed else (),
    )


def _worst(seen: Measurement, sizes: np.ndarray) -> Example | None:
    if not len(sizes):
        return None
    if sizes.max() > 0:
        index = int(sizes.argmax())
    elif seen.failing.any():
        index = int(seen.failing.argmax())
    else:
        return None
    old, new = finite(seen.golden[index]), finite(seen.run[index])
    return Example("point", old, new, relative_change(old, new), int(seen.steps[index]))


def _upstream_figure(shared: Shared) -> float | None:
    usable = shared.golden != 0
    old, new = shared.golden[usable], shared.run[usable]
    with np.errstate(all="ignore"):
        return finite(((old - new) / old).sum() / len(old)) if len(old) else None
