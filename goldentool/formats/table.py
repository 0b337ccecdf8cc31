"""Step tables: JSON Lines, CSV, TSV and `step value` text."""

import csv
import io
import json
import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any

from goldentool.formats import cells, jsontext, schema, spans
from goldentool.formats.document import Document
from goldentool.formats.encoding import reject_impostor
from goldentool.model.errors import FormatError
from goldentool.model.finding import Finding, finding
from goldentool.model.golden import PLACEHOLDER, FormatName, Golden, Series
from goldentool.model.limits import Limits
from goldentool.model.words import quote

NAME: FormatName = "table"


@dataclass(frozen=True)
class Table:
    lines: dict[int, int]
    """The line of each step."""
    grid: cells.Grid | None
    """None for JSON Lines."""


@dataclass(frozen=True)
class _Record:
    line: int
    step: int
    fields: dict[str, Any]


def read_text(text: str, limits: Limits) -> Document:
    reject_impostor(text)
    grid = None if text.lstrip().startswith("{") else cells.read_grid(text)
    records = _grid_records(grid) if grid else list(_json_records(text, limits))
    lines: dict[int, int] = {}
    defects: list[Finding] = []
    points: dict[str, dict[int, float]] = defaultdict(dict)
    numeric = {name for r in records for name, value in r.fields.items() if type(value) is float}
    for record in records:
        lines[record.step] = record.line
        for name, value in record.fields.items():
            if name not in numeric:
                continue
            if record.step in points[name] and not defects:
                message = f"Step {record.step} occurs twice, and the last one counts. Keep one."
                defects.append(replace(finding("duplicate-key", message), line=record.line))
            points[name][record.step] = _value(record, name, value)
    metrics = {name: Series.of(by_step) for name, by_step in points.items()}
    golden = Golden(NAME, metrics, exact_by_default=bool(grid and not grid.has_header))
    return Document(golden, text, Table(lines, grid), tuple(defects))


def write(golden: Golden, like: Document | None) -> str:
    rows: dict[int, dict[str, float]] = defaultdict(dict)
    for name, series in golden.metrics.items():
        for step, value in zip(series.steps.tolist(), series.values.tolist(), strict=True):
            rows[step][name] = math.nan if value == PLACEHOLDER else value
    grid: cells.Grid | None = like.data.grid if like else None
    if grid is None:
        return "".join(json.dumps({"step": step, **rows[step]}) + "\n" for step in sorted(rows))
    names = list(golden.metrics) if grid.has_header else grid.names[1:]
    if grid.delimiter == " " and any(" " in name for name in names):
        grid = replace(grid, delimiter="\t")
    body = [[str(s), *(str(rows[s].get(name, "")) for name in names)] for s in sorted(rows)]
    header = [["step", *names]] if grid.has_header else []
    return "".join(_join(row, grid.delimiter) + "\n" for row in header + body)


def same_dialect(left: Document, right: Document) -> bool:
    """Whether one file could stand in for the other as it is."""
    dialects = {
        d.data.grid and (d.data.grid.delimiter, d.data.grid.has_header) for d in (left, right)
    }
    return len(dialects) == 1


def merge(old: Document, run: Document, metrics: Collection[str], gpu: str | None) -> str:
    table: Table = old.data
    lines = cells.LINE_END.split(old.text)
    comma = bool(table.grid and table.grid.decimal_comma)
    for name in metrics:
        before, fresh = old.values.metrics.get(name), run.values.metrics.get(name)
        if before is None or fresh is None or not set(before.steps) <= set(fresh.steps):
            raise FormatError(
                f"The golden and the run do not both have {quote(name)} at the golden's steps. "
                "Update the whole file."
            )
        for step, value in zip(before.steps.tolist(), fresh.at(before.steps).tolist(), strict=True):
            index = table.lines[step] - 1
            value = math.nan if value == PLACEHOLDER else value
            lines[index] = _with_value(lines[index], table.grid, name, value, comma)
    return "".join(lines)


def locate(document: Document, finding: Finding) -> tuple[int, spans.Place]:
    return document.data.lines.get(finding.step, 1), (finding.metric,) if finding.metric else ()


def _with_value(line: str, grid: cells.Grid | None, name: str, value: float, comma: bool) -> str:
    if grid is None:
        return spans.put(jsontext.respell_non_finite(line), (name,), value)
    content = line.rstrip("\r\n")
    row = cells.split(content, grid.delimiter)
    row[grid.names.index(name)] = str(value).replace(".", "," if comma else ".")
    return _join(row, grid.delimiter) + line[len(content) :]


def _join(row: list[str], delimiter: str) -> str:
    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator="").writerow(row)
    return out.getvalue()


def _value(record: _Record, name: str, value: Any) -> float:
    if value is None:
        return PLACEHOLDER
    if type(value) is not float:
        raise FormatError(
            f"Line {record.line} has {quote(str(value))} in the numeric column {quote(name)}. "
            "Write a plain number or `nan`.",
            record.line,
        )
    return value if math.isfinite(value) else PLACEHOLDER


def _grid_records(grid: cells.Grid) -> list[_Record]:
    _ = grid.decimal_comma  # Refuses numbers that could be read two ways.
    records = []
    for row in grid.rows:
        cells.reject_thousands(row)
        fields = {
            name: cell if (number := cells.parse_number(cell)) is None else number
            for column, (name, cell) in enumerate(zip(grid.names, row.cells, strict=False))
            if name and cell and column != grid.step_column
        }
        records.append(_Record(row.line, grid.step(row), fields))
    return records


def _json_records(text: str, limits: Limits) -> Iterable[_Record]:
    for number, line in enumerate(cells.LINE_END.split(text), 1):
        if not line.strip():
            continue
        try:
            parsed = jsontext.parse(line, limits)
        except FormatError as error:
            message = str(error).replace(f"line {error.line},", f"line {number},")
            raise FormatError(message, number, error.column) from error
        record = parsed.data
        step = record.get("step") if isinstance(record, dict) else None
        if not (type(step) is int and 0 <= step < 10**15):
            for violation in schema.violations(NAME, record):
                place = quote(spans.pointer(violation.place)) if violation.place else "the record"
                raise FormatError(
                    f"On line {number}, {place} {violation.message}",
                    number,
                )
        if parsed.duplicates:
            key = quote(str(parsed.duplicates[0][-1]))
            raise FormatError(f"Line {number} has the key {key} twice. Keep one.", number)
        fields = {name: _json_field(value) for name, value in record.items() if name != "step"}
        yield _Record(number, int(record["step"]), fields)


def _json_field(value: Any) -> Any:
    is_placeholder = isinstance(value, str) and schema.PLACEHOLDER_TEXT.fullmatch(value)
    return schema.number(value) if is_placeholder or type(value) in schema.NUMBER_TYPES else value
