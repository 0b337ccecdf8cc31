"""Lines for a terminal or a log. Style is kept apart from text, so text is never markup."""

import textwrap
from collections.abc import Sequence
from typing import IO

from goldentool.model.words import aligned, printable

MOST_LISTED = 8
"""How many of a kind the text shows without --verbose."""

STYLES = {
    **dict.fromkeys(("FAIL", "ERROR", "REFUSED", "HEALED", "error"), "bold red"),
    **dict.fromkeys(("WARNING", "KNOWN", "warning", "allowed"), "yellow"),
    **dict.fromkeys(("PASS", "UPDATE"), "bold green"),
    **dict.fromkeys(("NEW", "note"), "cyan"),
}


class Page:
    def __init__(self, width: int = 80) -> None:
        self.width = width
        self._lines: list[tuple[str, str, int]] = []
        """Text, style, and how many characters the style covers."""

    def say(self, text: str, indent: int = 0, style: str = "", hang: int = 0) -> None:
        for line in self._wrapped(text, indent, hang):
            self._add(line, style, len(line))

    def tagged(self, tag: str, text: str, indent: int = 0) -> None:
        """A paragraph whose first word stands out."""
        first, *rest = self._wrapped(f"{tag} {text}", indent, 2)
        if first.strip() == tag and rest:  # A long name stays beside its tag.
            first = f"{first} {rest.pop(0).strip()}"
        self._add(first, STYLES.get(tag, "bold"), indent + len(tag))
        for line in rest:
            self._add(line)

    def verbatim(self, text: str, indent: int = 0, style: str = "") -> None:
        """Never wrapped, so that it can be copied."""
        for line in text.rstrip("\n").split("\n"):
            line = (" " * indent + printable(line)).rstrip()
            self._add(line, style, len(line))

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]], indent: int = 2) -> None:
        cells = [[printable(cell) for cell in row] for row in (header, *rows)]
        for index, line in enumerate(aligned(cells)):
            self.verbatim(line, indent, "dim" * (not index))

    def more(self, hidden: int, what: str = "more") -> None:
        if hidden > 0:
            self.say(f"... and {hidden:,} {what}; --verbose lists them.", 2, "dim")

    def gap(self) -> None:
        if self._lines and self._lines[-1][0]:
            self._add("")

    def __str__(self) -> str:
        return "".join(line + "\n" for line, _, _ in self._lines)

    def print_styled(self, stream: IO[str]) -> None:
        from rich.console import Console
        from rich.text import Text

        text = Text()
        for line, style, extent in self._lines:
            text.append(line[:extent], style).append(line[extent:] + "\n")
        Console(file=stream, soft_wrap=True).print(text, end="")

    def _wrapped(self, text: str, indent: int, hang: int) -> list[str]:
        line = " " * indent + printable(text)
        if len(line) <= self.width:
            return [line]
        return textwrap.wrap(
            line,
            self.width,
            subsequent_indent=" " * (indent + hang),
            break_long_words=False,
            break_on_hyphens=False,
        )

    def _add(self, line: str, style: str = "", extent: int = 0) -> None:
        # GitHub's runner would obey these as commands.
        if line.lstrip().startswith("::"):
            line = line.replace("::", "\\::", 1)
        self._lines.append((line.replace("##[", "#\\#["), style, extent))
