"""Lists in a commit message, shortened to fit a number of lines."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from goldentool.model.words import printable

WIDTH = 72
# Users' text is always indented, so that git cannot take it for a trailer or a comment.
INDENT = "  "


@dataclass(frozen=True)
class Paragraph:
    heading: str
    entries: Sequence[Sequence[str]]
    """The lines of each entry, with the most important entry first."""

    def lines(self, shown: int) -> list[str]:
        """With the blank line that goes before it."""
        if not self.entries:
            return []
        lines = ["", self.heading, *(line for entry in self.entries[:shown] for line in entry)]
        if shown < len(self.entries):
            lines.append(f"{INDENT}... and {len(self.entries) - shown:,} more")
        return lines


def whole(paragraphs: Sequence[Paragraph]) -> list[str]:
    return [line for paragraph in paragraphs for line in paragraph.lines(len(paragraph.entries))]


def shortened(paragraphs: Sequence[Paragraph], room: int) -> list[str]:
    """Each paragraph gets a few entries, and what room is left goes to the earliest."""
    shown = [0] * len(paragraphs)
    room -= sum(len(paragraph.lines(0)) for paragraph in paragraphs)
    for most in (1, 2, 5, room):
        for index, paragraph in enumerate(paragraphs):
            for entry in paragraph.entries[shown[index] : most]:
                if len(entry) > room:
                    break
                room -= len(entry)
                shown[index] += 1
    return [line for p, number in zip(paragraphs, shown, strict=True) for line in p.lines(number)]


def wrapped(text: str, depth: int = 1, hang: int = 0, most: int | None = None) -> list[str]:
    return textwrap.wrap(
        inert(text),
        WIDTH,
        initial_indent=INDENT * depth,
        subsequent_indent=INDENT * (depth + hang),
        break_long_words=False,
        break_on_hyphens=False,
        max_lines=most,
        placeholder=" ...",
    )


def inert(text: str) -> str:
    """Forges act on @name, #1 and !1 in a commit message or a title."""
    return re.sub(r"([@#!])(?=\w)", r"\1 ", printable(text))
