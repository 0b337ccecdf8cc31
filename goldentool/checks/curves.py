"""Points for plots and trend lines."""

import numpy as np

from goldentool.checks.arithmetic import Shared, deviations, finite
from goldentool.model.comparison import Curve
from goldentool.model.golden import Series, Steps

_CURVE_BUCKETS = 250
_TREND_BUCKETS = 16


def curve(golden: Series, run: Series, failing: Steps) -> Curve:
    steps = np.union1d(golden.steps, run.steps)
    sides = [series.at(steps, np.nan) for series in (golden, run)]
    if len(steps) > 4 * _CURVE_BUCKETS:
        keep = np.isin(steps, failing)
        for bucket in np.array_split(np.arange(len(steps)), _CURVE_BUCKETS):
            for side in sides:
                usable = bucket[np.isfinite(side[bucket])]
                if len(usable):  # Each bucket keeps its extremes, so that spikes survive.
                    keep[usable[[side[usable].argmin(), side[usable].argmax()]]] = True
        keep[[0, -1]] = True
        steps, sides = steps[keep], [side[keep] for side in sides]
    old, new = (tuple(map(finite, side.tolist())) for side in sides)
    return Curve(tuple(steps.tolist()), old, new, tuple(failing.tolist()))


def trend(shared: Shared) -> tuple[float | None, ...]:
    """The largest signed deviation in each of a few stretches of steps."""
    signed = deviations(shared.golden, shared.run).tolist()
    buckets = min(len(signed), _TREND_BUCKETS)
    if buckets < 2:
        return ()
    edges = [len(signed) * bucket // buckets for bucket in range(buckets + 1)]
    return tuple(finite(max(signed[edges[b] : edges[b + 1]], key=abs)) for b in range(buckets))
