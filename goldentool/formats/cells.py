"""Split delimited text into a header and rows of cells, as spreadsheets save it."""

import csv
import re
from dataclasses import dataclass

from goldentool.model.errors import FormatError
from goldentool.model.words import quote

STEP_COLUMNS = ("step", "steps", "global_step", "iteration", "iter")
LINE_END = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")
_SPACES = " "
_DELIMITERS = ("\t", ";", ",", "|", _SPACES)
_STEP = re.compile(r"[0-9]{1,15}([.,]0{1,2})?")
_NUMBER = re.compile(
    r"[+-]?(([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?|nan|inf(inity)?)", re.IGNORECASE
)
_THOUSANDS = re.compile(
    r"[+-]?[1-9][0-9]{0,2}(?P<mark>[.,\s'])[0-9]{3}((?P=mark)[0-9]{3})*([.,][0-9]+)?"
)
_GROUPED = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    delimiter: str
    names: list[str]
    step_column: int
    rows: list[Row]
    has_header: bool

    def step(self, row: Row) -> int:
        cell = row.cells[self.step_column]
        if not _STEP.fullmatch(cell):
            raise FormatError(
                f"Line {row.line} has {quote(cell)} where a step number belongs. "
                "Write steps as plain digits, and remove totals and notes.",
                row.line,
            )
        return int(re.split("[.,]", cell)[0])

    @property
    def decimal_comma(self) -> bool:
        """Whether a comma in a number is the decimal mark. Raises if the file cannot tell."""
        numbers = [(row.line, c) for row in self.rows for c in row.cells if _NUMBER.fullmatch(c)]
        commas = [(line, cell) for line, cell in numbers if "," in cell]
        if not commas:
            return False
        evident = self.delimiter == ";" or not all(_GROUPED.fullmatch(c) for _, c in commas)
        if evident and not any("." in cell for _, cell in numbers):
            return True
        line, cell = commas[0]
        raise FormatError(
            f"The comma in {quote(cell)} on line {line} could mark decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator.",
            line,
        )


def parse_number(cell: str) -> float | None:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def reject_thousands(row: Row) -> None:
    """A column of such numbers would otherwise pass for text, and never be compared."""
    for cell in row.cells:
        if _THOUSANDS.fullmatch(cell) and parse_number(cell) is None:
            raise FormatError(
                f"{quote(cell)} on line {row.line} has a thousands separator. "
                "Save the numbers without one.",
                row.line,
            )


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == _SPACES:
        return line.split()
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return [line]
    return [cell.strip() for cell in cells]


def read_grid(text: str) -> Grid:
    lines = [(n, line.strip("\r\n")) for n, line in enumerate(LINE_END.split(text), 1)]
    lines = [(n, line) for n, line in lines if line.strip(' \t;,|"')]
    start, delimiter, header = _find_start([line for _, line in lines])
    body = [(n, line) for n, line in lines[start:] if not line.lstrip().startswith("#")]
    rows = [Row(n, split(line, delimiter)) for n, line in body]
    names = header or ["step", "loss"]
    rows = [row for row in rows if row.cells != header]  # A restart prints the header again.
    for row in rows:
        if len(row.cells) < len(names) and not any(names[len(row.cells) :]):
            row.cells.extend([""] * (len(names) - len(row.cells)))
        if len(row.cells) < len(names) or any(row.cells[len(names) :]):
            raise FormatError(
                f"Line {row.line} has {len(row.cells)} cells, but the table has {len(names)} "
                "columns. The file may be cut off or lack a header; mend the line.",
                row.line,
            )
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise FormatError(f"Two columns are named {quote(twice[0])}. Rename one.", lines[0][0])
    return Grid(delimiter, names, _step_column(names) or 0, rows, header is not None)


def _step_column(names: list[str]) -> int | None:
    lowered = [name.lower().replace(" ", "_") for name in names]
    return next((lowered.index(name) for name in STEP_COLUMNS if name in lowered), None)


def _find_start(lines: list[str]) -> tuple[int, str, list[str] | None]:
    """The first data line, the delimiter and the header. Anything above those is a title."""
    for index, line in enumerate(lines[:50]):
        for delimiter in _DELIMITERS:
            cells = split(line.lstrip("# "), delimiter)
            column = _step_column(cells)
            if column is not None and sum(map(bool, cells)) > 1:
                below = split(lines[index + 1], delimiter) if index + 1 < len(lines) else None
                if below is None or (len(below) > column and below[column][:1].isdigit()):
                    return index + 1, delimiter, cells
        for delimiter in ("\t", ";", _SPACES, ","):
            cells = split(line, delimiter)
            if len(cells) > 1 and all(parse_number(cell) is not None for cell in cells):
                return index, delimiter, None
    raise FormatError(
        "This is neither JSON nor a step table. A table needs a header with a `step` column, "
        "or lines of `step value`.",
        line=1,
    )
