"""What a healthy curve can do."""

from dataclasses import dataclass

from goldentool.model.golden import Series
from goldentool.model.rule import Rule


@dataclass(frozen=True)
class Implausible:
    fact: str
    step: int | None = None


def implausibility(golden: Series | None, run: Series, rule: Rule) -> Implausible | None:
    absurd = run.finite & (abs(run.values) > 1e20)
    if rule.role != "loss" or not absurd.any():
        return None
    return Implausible("is absurdly large", int(run.steps[absurd][0]))


def lives_around_zero(series: Series) -> bool:
    return bool((series.values <= 0).any())
