"""Numbers that a trainer has saved as text."""

import re
from typing import Any

from goldentool.formats import schema

NUMBER = r"[+-]?(?:(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?|nan|inf(?:inity)?)"
_PLAIN = re.compile(rf"\s*({NUMBER})\s*", re.IGNORECASE)
# As Python prints a scalar of torch, numpy or JAX: `tensor(2.5, device='cuda:0')`.
_PRINTED = re.compile(
    rf"(?:tensor|array|(?:np|numpy)\.[a-z]+[0-9]*)\(\[?({NUMBER})\]?(?:, *\w+=.*)?\)", re.IGNORECASE
)


def in_text(text: str) -> float | None:
    match = _PLAIN.fullmatch(text) or _PRINTED.fullmatch(text)
    return float(match[1]) if match else None


def in_json(value: Any) -> float | None:
    """The number that a JSON value spells, with CI's reading of a placeholder."""
    if type(value) in schema.NUMBER_TYPES:
        return float(value)
    if not isinstance(value, str):
        return None
    return schema.number(value) if schema.PLACEHOLDER_TEXT.fullmatch(value) else in_text(value)


def spelt_like(example: Any, value: float) -> float | int | str:
    """A JSON value for a place that held `example`: a count stays whole, and text stays text."""
    if type(example) is int and value.is_integer():
        return int(value)
    if isinstance(example, str) and not schema.PLACEHOLDER_TEXT.fullmatch(example):
        return str(schema.spelt(value))
    return schema.spelt(value)
