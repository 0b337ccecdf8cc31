"""Evidence on how two curves part."""

import math

import numpy as np

from goldentool.checks.arithmetic import Shared, median
from goldentool.checks.health import lives_around_zero
from goldentool.model.golden import Series, Values
from goldentool.model.rule import Rule

SAME_BATCHES = 0.8
"""Real failures lie above 0.97 or below 0.5."""
_LEAST_JUMPS = 8
# As a share of the loss. A smoother curve carries no trace of its batches.
_LEAST_BUMPS = 1e-4
_STANDARD_ERRORS = 3
# The same build on another day or node commonly runs this much slower or faster.
_TIMING_SCATTER = 0.15


def batch_likeness(golden: Series, run: Series) -> float | None:
    """The correlation of two losses' step-to-step differences. None if they cannot tell."""
    shared = Shared.of(golden, run)
    if len(shared.steps) <= _LEAST_JUMPS or lives_around_zero(golden):
        return None
    with np.errstate(all="ignore"):
        old, new = np.diff(shared.golden), np.diff(shared.run)
        if not min(old.std(), new.std()) > _LEAST_BUMPS * abs(median(shared.golden)):
            return None
        likeness = float(np.corrcoef(old, new)[0, 1])
        # One spike can hide that all the other steps agree.
        if likeness < SAME_BATCHES <= (of_most := _likeness_without_spikes(old, new)):
            return of_most
    return likeness if math.isfinite(likeness) else None


def _likeness_without_spikes(old: Values, new: Values) -> float:
    gaps = abs(new - old)
    usual = gaps <= 20 * median(gaps)
    if usual.sum() < 0.8 * len(gaps):
        return 0.0
    return float(np.corrcoef(old[usual], new[usual])[0, 1])


def is_scatter(golden: Series, run: Series, rule: Rule) -> bool:
    """Whether a level that moved past tolerance is no more than a rerun could move it."""
    shared = Shared.of(golden, run)
    if rule.is_timing and not rule.gated and abs(shared.change(rule) or 0.0) <= _TIMING_SCATTER:
        return True
    if len(shared.steps) < _LEAST_JUMPS or rule.role in ("loss", "memory"):
        return False
    later = slice(len(shared.steps) // 2, None)
    with np.errstate(all="ignore"):
        if rule.role == "count":  # Counts span decades, and may be zero.
            gaps = np.log1p(shared.run[later]) - np.log1p(shared.golden[later])
        else:
            gaps = shared.run[later] - shared.golden[later]
        # 1.4826 turns a median deviation into a standard one.
        spread = 1.4826 * median(abs(gaps - median(gaps)))
        return bool(abs(median(gaps)) <= _STANDARD_ERRORS * spread / math.sqrt(len(gaps)))
