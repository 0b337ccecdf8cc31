"""Megatron-Bridge's loss gate."""

import numpy as np

from goldentool.checks.arithmetic import close, deviations
from goldentool.model.comparison import Check
from goldentool.model.golden import Mask, Values
from goldentool.model.rule import Rule
from goldentool.model.units import percent

_LEAST_CORRELATION = 0.95
_OUTLIER_SIGMAS = 3


def point_tolerance(golden: Values, tolerance: float) -> Values:
    """At the default of 5%: 10% above a loss of 2, 5% above 0.5, else 2%."""
    return np.where(golden > 2, 2 * tolerance, np.where(golden > 0.5, tolerance, tolerance * 2 / 5))


def judge(golden: Values, run: Values, rule: Rule) -> tuple[tuple[Check, ...], Mask]:
    total, allowed = len(golden), len(golden) // 10
    residuals = run - golden
    room = point_tolerance(golden, rule.tolerance) * np.abs(golden) + rule.absolute_tolerance
    measurable = np.isfinite(residuals)
    failing = ~(measurable & (np.abs(residuals) <= room))
    failed = int(failing.sum())
    points = Check("approximate", total > 0 and failed <= allowed, failed, total, allowed)
    if not total or not measurable.all():
        gaps = total - int(measurable.sum())
        return (
            points,
            Check("finite", False, gaps, total, detail="some points have no value"),
        ), failing

    if golden.std() and run.std():
        correlation = float(np.corrcoef(golden, run)[0, 1])
    else:  # A flat curve has no correlation, and only another flat one is like it.
        correlation = float(golden.std() == run.std())
    correlated = correlation >= _LEAST_CORRELATION
    ends_close = bool(close(golden[-1:], run[-1:], rule)[0])
    last = percent(float(deviations(golden[-1:], run[-1:])[0]), signed=True)
    outliers = int((np.abs(residuals - residuals.mean()) > _OUTLIER_SIGMAS * residuals.std()).sum())
    likeness = f"correlation {correlation:.4f}, at least {_LEAST_CORRELATION} needed"
    return (
        points,
        Check("correlation", correlated, int(not correlated), detail=likeness),
        Check("final", ends_close, int(not ends_close), detail=f"the last point is off by {last}"),
        Check("residuals", outliers <= allowed, outliers, total, allowed),
    ), failing
