"""Small pieces of English that messages share."""

import re
from collections.abc import Iterable, Iterator, Sequence

# Control and bidirectional characters could rewrite a terminal line or forge a trailer.
_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """The text on one line, with control characters spelt out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def clip(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def quote(text: str) -> str:
    """Mark users' text inside a message. Markdown shows it as code."""
    return "`" + clip(printable(text), 240).replace("`", "'") + "`"


def count(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listing(items: Iterable[str], most: int = 6) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def quoted(names: Iterable[str], most: int = 6) -> str:
    return listing(map(quote, names), most)


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """The lines of a table: names to the left, figures to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        padded = (cell.rjust(width) for cell, width in zip(figures, widths[1:], strict=True))
        yield "  ".join([name.ljust(widths[0]), *padded]).rstrip()


def step_list(steps: list[int]) -> str:
    """`step 3`, `steps 3 and 9`, or `28 steps from 23 to 50`."""
    if len(steps) > 4:
        return f"{len(steps):,} steps from {steps[0]} to {steps[-1]}"
    return ("step " if len(steps) == 1 else "steps ") + listing(map(str, steps))
