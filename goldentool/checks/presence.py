"""Whether both sides have a metric, and the steps that its rule asks for."""

import re

import numpy as np

from goldentool.model.comparison import Check
from goldentool.model.golden import NO_POINTS, Golden, Series
from goldentool.model.rule import Rule
from goldentool.model.words import count

_LIST_INDEX = re.compile(r"(.+/)(\d+)(/.+)")


def presence_check(name: str, old: Series, golden: Golden, run: Golden, rule: Rule) -> Check | None:
    """A failed check, or None. `old` has those of the golden's points that are compared."""
    new = run.metrics.get(name, NO_POINTS)
    if rule.gated and not len(old):
        return Check("present", False, 1, detail="the golden does not have it")
    if (rule.gated and not len(new)) or (rule.required and name not in run.metrics):
        return Check("present", False, 1, detail="the run does not have it")
    if not (len(new) and (rule.all_steps or rule.equal_steps)):
        return None
    if missing := int((~np.isin(old.steps, new.steps)).sum()):
        return Check(
            "steps", False, missing, len(old), detail=f"the run lacks {count(missing, 'step')}"
        )
    if rule.equal_steps and (extra := len(new) - len(old)):
        detail = f"the run has {count(extra, 'step')} that the golden lacks"
        return Check("steps", False, extra, len(new), detail=detail)
    if rule.equal_steps and _list_grew(name, golden, run):
        return Check("steps", False, 1, detail="the run's list is longer than the golden's")
    return None


def _list_grew(name: str, golden: Golden, run: Golden) -> bool:
    """For a metric that is one entry of a list, such as `ranks/7/memory`."""
    if (parts := _LIST_INDEX.fullmatch(name)) is None:
        return False
    following = f"{parts[1]}{int(parts[2]) + 1}{parts[3]}"
    return following in run.metrics and following not in golden.metrics
