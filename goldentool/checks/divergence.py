"""Evidence on how two curves part."""

import numpy as np

from goldentool.checks.arithmetic import Shared
from goldentool.model.golden import Series
from goldentool.model.rule import Rule

SAME_BATCHES = 0.8


def batch_likeness(golden: Series, run: Series) -> float | None:
    """The correlation of the step-to-step differences."""
    shared = Shared.of(golden, run)
    old, new = np.diff(shared.golden), np.diff(shared.run)
    if len(old) < 8 or min(old.std(), new.std()) < 1e-6:
        return None
    return float(np.corrcoef(old, new)[0, 1])


def is_scatter(golden: Series, run: Series, rule: Rule) -> bool:
    shared = Shared.of(golden, run)
    return bool(abs(shared.run.mean() - shared.golden.mean()) < shared.golden.std() / 2)
