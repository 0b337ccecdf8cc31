"""Write `schemas/report.schema.json` from the report's dataclasses."""

import json
from pathlib import Path
from typing import Any

import msgspec

from goldentool.model.report import Report
from goldentool.render.json import ALWAYS


def report_schema() -> dict[str, Any]:
    definitions = msgspec.json.schema(Report)["$defs"]
    for kind, required in ALWAYS.items():
        definitions[kind.__name__]["required"] = list(required)
    for definition in definitions.values():
        # A dataclass without a docstring has its signature in that place.
        if definition.get("description", "").startswith(definition["title"] + "("):
            del definition["description"]
        for field in definition["properties"].values():
            field.pop("default", None)
    definitions["MetricResult"]["properties"]["direction"] = {
        "enum": ["higher", "lower", "slower", "faster", "unchanged"]
    }
    top = definitions.pop("Report")
    top["properties"]["version"] = {"const": Report.version}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **top,
        "description": "What every goldentool command prints with --format json.",
        "$defs": definitions,
    }


if __name__ == "__main__":
    target = Path(__file__).parent.parent / "schemas" / "report.schema.json"
    target.write_text(json.dumps(report_schema(), indent=2) + "\n")
