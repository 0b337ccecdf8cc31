"""Bytes to text, and a name for the things that arrive in place of a golden."""

import json
import re

from goldentool.model.errors import FormatError, OutOfReachError

_CONFLICT = re.compile(r"^(<{7}|>{7})( |\r?$)", re.MULTILINE)
_HTML = re.compile(r"\s*<(!doctype html|html|head|body|\?xml)", re.IGNORECASE)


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
        raise OutOfReachError(
            "This is a Git LFS pointer, not the file. Run `git lfs pull`.", line=1
        )
    if _HTML.match(text):
        raise FormatError(
            "This is an HTML page, probably a login or error page. "
            "Sign in and download the file again.",
            line=1,
        )
    if marker := _CONFLICT.search(text):
        raise FormatError(
            "The file holds merge conflict markers. Run `goldentool resolve`.",
            line=text.count("\n", 0, marker.start()) + 1,
        )
