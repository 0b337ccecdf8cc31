"""Bytes to text, and a name for the things that arrive in place of a golden."""

import codecs
import json
import re

from goldentool.model.errors import FormatError

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CONFLICT = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)
_HTML = re.compile(r"\s*<(!doctype html|html|head|body|\?xml)", re.IGNORECASE)


def detect_encoding(head: bytes) -> str:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    if len(head) >= 4 and head[1] == head[3] == 0 and head[0] and head[2]:
        return "utf-16-le"
    if len(head) >= 4 and head[0] == head[2] == 0 and head[1] and head[3]:
        return "utf-16-be"
    return "utf-8"


def decode(raw: bytes) -> tuple[str, str]:
    """The text and the encoding that it had."""
    encoding = json.detect_encoding(raw)
    try:
        return raw.decode(encoding), encoding
    except UnicodeDecodeError as error:
        if raw.startswith((b"PK\x03\x04", b"\x1f\x8b")):
            raise FormatError("This is an archive under another name. Rename it.") from error
        raise FormatError(
            f"Byte {error.start} is not valid {encoding}: the file is binary, cut off or in "
            "another encoding. Download it again, or save it as UTF-8.",
            line=raw.count(b"\n", 0, error.start) + 1,
        ) from error


def reject_impostor(text: str) -> None:
    """Raise if the text is something that commonly takes a golden's place."""
    if not text.strip():
        raise FormatError("The file has no content. Restore it, or delete it.", line=1, column=1)
    if text.startswith("version https://git-lfs"):
        raise FormatError("This is a Git LFS pointer, not the file. Run `git lfs pull`.", line=1)
    if _HTML.match(text):
        raise FormatError(
            "This is an HTML page, probably a login or error page. "
            "Sign in and download the file again.",
            line=1,
        )
    if marker := _CONFLICT.search(text):
        raise FormatError(
            "The file holds merge conflict markers. Take one side whole, or rerun the test.",
            line=text.count("\n", 0, marker.start()) + 1,
        )
