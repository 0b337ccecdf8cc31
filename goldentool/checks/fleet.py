"""Moves that many tests share."""

from collections.abc import Iterable

from goldentool.model.report import Result, Shift


def fleet_shifts(results: Iterable[Result]) -> tuple[Shift, ...]:
    return ()
