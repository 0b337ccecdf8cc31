"""Read any golden or run file: detect its format from content, and never raise."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from goldentool.formats import bridge, inference, jsontext, schema, series, serving, spans, table
from goldentool.formats.document import Document, Format, JsonFormat
from goldentool.formats.encoding import decode
from goldentool.formats.options import ReadOptions
from goldentool.model.errors import FormatError
from goldentool.model.finding import Finding, finding
from goldentool.model.golden import FormatName
from goldentool.model.limits import Limits
from goldentool.model.words import quote

# In the order of detection: the later ones have the vaguer marks.
_JSON_FORMATS: tuple[JsonFormat, ...] = (series, inference, serving, bridge)
FORMATS: dict[FormatName, Format] = {**{f.NAME: f for f in _JSON_FORMATS}, table.NAME: table}
_JSON_START = re.compile(r'\s*(\{|\[\s*[\[\]{"\d]|"\s*(\\[nrt]\s*)*\{)')
_STEP_RECORD = re.compile(r'\s*\{[^\r\n]*"step"\s*:[^\r\n]*\}\s*?([\r\n]|$)')


def read_path(path: Path, options: ReadOptions) -> Document:
    try:
        options.limits.enforce_file_size(path.stat().st_size)
        return read_bytes(path.read_bytes(), path.name, options)
    except OSError as error:
        return unreadable(FormatError(f"Cannot open the file: {error.strerror}. Check it."))
    except FormatError as error:
        return unreadable(error)


def read_bytes(raw: bytes, name: str, options: ReadOptions) -> Document:
    limits = options.limits
    try:
        limits.enforce_file_size(len(raw))
        text, encoding = decode(raw)
        if _is_table(text, name):
            document = table.read_text(text, limits)
        else:
            document = _read_json(text, limits)
    except FormatError as error:
        return unreadable(error)
    except OverflowError:
        return unreadable(FormatError("A number is too large for a float. Regenerate the file."))
    if encoding != "utf-8":
        what = "a byte-order mark" if encoding == "utf-8-sig" else f"{encoding.upper()} text"
        return _with_quirk(document, "unreadable", what, "Save the file as plain UTF-8.")
    return document


def unreadable(error: FormatError) -> Document:
    defect = replace(finding("unreadable", str(error)), line=error.line or 1, column=error.column)
    return Document(None, defects=(defect,))


def located(document: Document, findings: Iterable[Finding], file: str) -> list[Finding]:
    """The findings, each with its file, line and place in the document."""
    placed = []
    for item in findings:
        if item.line is None and document.golden is not None and document.text:
            line, place = FORMATS[document.golden.format].locate(document, item)
            placed.append(replace(item, file=file, line=line, pointer=spans.pointer(place)))
        else:
            placed.append(replace(item, file=file))
    return placed


def _is_table(text: str, name: str) -> bool:
    name = name.lower()
    if name.endswith(".jsonl"):
        return '"step"' in text or not _JSON_START.match(text)
    if _STEP_RECORD.match(text[:8192]) and '"values"' not in text and '"generated_' not in text:
        return True
    return not (name.endswith(".json") or _JSON_START.match(text))


def _read_json(text: str, limits: Limits) -> Document:
    parsed = jsontext.parse(text, limits)
    if isinstance(parsed.data, str) and parsed.data.lstrip().startswith("{"):
        document = _read_json(parsed.data.encode(errors="replace").decode(), limits)
        if document.golden and document.golden.format == inference.NAME:
            return document
        return _with_quirk(document, "schema", "JSON inside a JSON string", "Unwrap it.")
    document = _read_data(parsed)
    if document.golden is None and "null" in text:
        # Some JSON writers spell NaN as null.
        respelt = jsontext.respell_non_finite(parsed.text, nulls=True)
        mended = _read_data(jsontext.parse(respelt, limits))
        # Inference outputs have nulls that mean something else.
        if mended.golden is not None and mended.golden.format != inference.NAME:
            return _with_quirk(mended, "schema", "null as a value", "Regenerate the file.")
    if parsed.respelt:
        return _with_quirk(document, "unreadable", "a bare nan or inf", 'Write "nan" instead.')
    return document


def _read_data(parsed: jsontext.Parsed) -> Document:
    text, data = parsed.text, parsed.data

    def defect(code: str, place: spans.Place, message: str) -> Finding:
        subject = quote(spans.pointer(place)) if place else "The file"
        found = finding(code, f"{subject} {message}")
        return replace(found, line=spans.line_of(text, place), pointer=spans.pointer(place))

    defects = [
        defect("duplicate-key", place, "occurs twice, and CI reads only the last. Keep one.")
        for place in parsed.duplicates[: schema.MOST_VIOLATIONS]
    ]
    detected = (f for f in _JSON_FORMATS if isinstance(data, dict) and f.detect(data))
    try:
        golden = next(detected, _JSON_FORMATS[0]).read(data)
    except schema.SchemaError as error:
        advice = "Mend it, or regenerate the file."
        defects += [defect("schema", v.place, f"{v.message} {advice}") for v in error.violations]
        return Document(None, text, data, tuple(defects))
    return Document(golden, text, data, tuple(defects))


def _with_quirk(document: Document, code: str, what: str, advice: str) -> Document:
    quirk = replace(finding(code, f"CI cannot read a golden with {what}. {advice}"), line=1)
    return replace(document, quirks=(*document.quirks, quirk))
