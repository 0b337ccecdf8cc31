"""A report as one page that opens offline."""

from pathlib import Path
from typing import Any

from goldentool.model import units
from goldentool.model.comparison import MetricResult
from goldentool.model.errors import needs_extra
from goldentool.model.report import Report, Result
from goldentool.model.words import printable
from goldentool.render import phrases, tables
from goldentool.render.views import view_of

_ASSETS = Path(__file__).parent / "assets"


def require_extra() -> None:
    with needs_extra("html", "--format html"):
        import jinja2  # noqa: F401
        import plotly  # noqa: F401


def render(report: Report) -> str:
    require_extra()
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup
    from plotly.offline import get_plotlyjs

    environment = Environment(
        loader=FileSystemLoader(_ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    view = view_of(report)
    return environment.get_template("report.html").render(
        report=report,
        view=view,
        results=view.order(report),
        phrases=phrases,
        tables=tables,
        units=units,
        outcome=view.badge,
        largest=_largest_move,
        chart=_chart,
        plotly=Markup(get_plotlyjs()),
    )


def _largest_move(result: Result) -> MetricResult | None:
    moved = [metric for metric in result.metrics if metric.change]
    notable = [m for m in moved if m.fails_test and not m.within_tolerance] or moved
    if result.history:
        return max(notable, key=lambda metric: metric.worsening, default=None)
    return max(notable, key=lambda metric: abs(metric.change or 0.0), default=None)


def _chart(result: Result, metric: MetricResult) -> dict[str, Any] | None:
    """Numbers, dates and commit ids only, since plotly reads markup in any text."""
    if result.history:
        points = [(r, lv) for r in result.history for lv in r.levels if lv.metric == metric.name]
        return {
            "bytes": metric.unit == "bytes",
            "dates": [refresh.date for refresh, _ in points],
            "commits": [refresh.commit[:10] for refresh, _ in points],
            "levels": [level.level for _, level in points],
        }
    if metric.curve is None:
        return None
    return {
        **vars(metric.curve),
        "bytes": metric.unit == "bytes",
        "below": metric.tolerance or 0.0,
        "above": metric.upper_tolerance or metric.tolerance or 0.0,
        "absolute": metric.absolute_tolerance or 0.0,
        "window": metric.window,
        "summary": metric.compared and [metric.compared.golden, metric.compared.run],
    }
