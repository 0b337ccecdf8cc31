"""Fit a run's series to the steps that a golden keeps."""

import numpy as np

from goldentool.model.errors import FormatError
from goldentool.model.golden import Series
from goldentool.model.words import quote, step_list


def on_grid(name: str, golden: Series, run: Series, interval: int) -> Series:
    """The run at the golden's steps, and at every `interval` past them, as far as it got."""
    if run.scalar or not len(run):
        raise FormatError(f"The run has no steps for {quote(name)}. Record a run that logs it.")
    kept = golden.steps[golden.steps <= run.last_step]
    if len(missing := np.setdiff1d(kept, run.steps)) or not len(kept):
        lacking = (missing if len(missing) else golden.steps).tolist()
        raise FormatError(
            f"The run lacks {quote(name)} at {step_list(lacking)}, which the golden has. "
            "Record a run that logs those steps, or correct `first_step` in the config."
        )
    later = run.steps[run.steps > golden.last_step]
    later = later[(later - golden.last_step) % interval == 0]
    # A list cannot skip an entry, so it ends before the first gap.
    unbroken = later == golden.last_step + interval * np.arange(1, len(later) + 1)
    return run.where(np.isin(run.steps, np.concatenate([kept, later[unbroken]])))
