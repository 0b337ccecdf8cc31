"""A timeline as one page that opens offline and runs no script."""

from goldentool.model.report import Report
from goldentool.render import html, phrases, timeline_chart, timeline_phrases


def render(report: Report) -> str:
    template = html.environment().get_template("timeline.html")
    return template.render(
        report=report, phrases=phrases, words=timeline_phrases, drawing=timeline_chart
    )
