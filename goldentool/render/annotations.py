"""Findings as workflow commands, which GitHub shows beside the lines."""

from goldentool.model.report import Report
from goldentool.model.words import printable


def render(report: Report) -> str:
    lines = []
    for result in report.results:
        for item in result.concerns:
            place = {"file": item.file or result.golden, "line": item.line, "col": item.column}
            known = {**place, "title": item.code}.items()
            properties = ",".join(f"{key}={_property(str(value))}" for key, value in known if value)
            lines.append(f"::{item.severity} {properties}::{_data(printable(item.message))}\n")
    return "".join(sorted(lines, key=lambda line: not line.startswith("::error")))


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")
