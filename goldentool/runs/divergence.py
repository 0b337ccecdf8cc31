"""Put back the NaN losses that a trainer leaves out of its step lines."""

import numpy as np

from goldentool.model.golden import Mask, Series


def with_vanished_steps(loss: Series, broken_gradients: Series, last_loss_step: int) -> Series:
    """The loss, with NaN at the steps where its absence means that the job diverged.

    `broken_gradients` has a point for every step line. `last_loss_step` is the last step with a
    loss of any kind: an auxiliary loss that ends while another goes on has not diverged.
    """
    steps = broken_gradients.steps
    is_missing = ~np.isin(steps, loss.steps)
    if not is_missing.any():
        return loss
    diverged = np.zeros(len(steps), dtype=bool)
    longest_gap = 1
    for start, end in _stretches(is_missing):
        is_broken = broken_gradients.values[start:end] > 0
        is_last = end == len(steps)
        # A loss that is printed only now and then has not vanished until it is overdue.
        is_overdue = start > 0 and end - start > longest_gap and steps[start] > last_loss_step
        if is_last and is_overdue:
            diverged[start:end] = True
        elif is_last or end - start > 1:
            diverged[start:end] = is_broken
        if start > 0:
            longest_gap = max(longest_gap, end - start)
    merged = np.union1d(loss.steps, steps[diverged])
    return Series(merged, loss.at(merged, missing=np.nan))


def _stretches(mask: Mask) -> list[tuple[int, int]]:
    """The start and the end, excluded, of each stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
