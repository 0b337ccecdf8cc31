"""Summaries over many results, as rows for any format."""

from collections.abc import Sequence
from statistics import median

from goldentool.model import units
from goldentool.model.comparison import MetricResult
from goldentool.model.report import Result

Row = tuple[str, ...]
BY_METRIC: Row = ("metric", "changed", "worse", "better", "median", "largest")
NOISE: Row = ("metric", "level", "spread", "settles", "pairs failing")


def by_metric(results: Sequence[Result]) -> list[Row]:
    """Goldens in which each metric changed, and moved past tolerance; and the level's change."""
    changed: dict[str, list[MetricResult]] = {}
    for result in results:
        for metric in result.metrics:
            if metric.differs:
                changed.setdefault(metric.name, []).append(metric)
    rows: list[Row] = []
    for name, metrics in sorted(changed.items(), key=lambda item: -len(item[1])):
        changes = [metric.change for metric in metrics if metric.change is not None]
        moved = [metric.worsening for metric in metrics if metric.level_moved]
        counts = (len(metrics), sum(size > 0 for size in moved), sum(size < 0 for size in moved))
        figures = (median(changes), max(changes, key=abs)) if changes else (None, None)
        rows.append((name, *map(str, counts), *(units.percent(f, signed=True) for f in figures)))
    return rows


def noise(result: Result) -> list[Row]:
    return [
        (
            measured.metric,
            units.amount(measured.level, measured.unit, 4),
            units.percent(measured.spread),
            "" if measured.settles_at is None else f"step {measured.settles_at}",
            f"{measured.failed_pairs} of {measured.total_pairs}"
            + " (not gated)" * (not measured.gated),
        )
        for measured in result.noise
    ]


def levels_of(result: Result, metric: str) -> list[float | None]:
    """A metric's level after each refresh, chained from the changes so that grids do not matter."""
    series: list[float | None] = []
    for refresh in result.history:
        for level in refresh.levels:
            if level.metric == metric:
                last = next((value for value in reversed(series) if value is not None), None)
                chained = last is not None and level.change is not None
                series.append((last or 0) * (1 + (level.change or 0)) if chained else level.level)
    return series
