"""The formats, in the order of detection. Each is the module of its name, loaded on first use."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from typing import cast

from goldentool.formats.protocol import Format, JsonFormat, TextFormat
from goldentool.model.golden import FormatName

_TEXT: tuple[FormatName, ...] = ("table",)
# The last takes any JSON.
_JSON: tuple[FormatName, ...] = ("series", "inference", "serving", "bridge", "tree")


@cache
def format_named(name: FormatName) -> Format:
    return cast(Format, import_module(f"goldentool.formats.{name}"))


def text_formats() -> Iterator[TextFormat]:
    return (cast(TextFormat, format_named(name)) for name in _TEXT)


def json_formats() -> Iterator[JsonFormat]:
    return (cast(JsonFormat, format_named(name)) for name in _JSON)
