"""Lines for a terminal or a log. Style is kept apart from text, so text is never markup."""

import io
import re
from collections.abc import Iterator, Sequence
from typing import IO

from goldentool.model.words import printable

MOST_LISTED = 8
"""How many of a kind the text shows without --verbose."""

STYLES = {
    **dict.fromkeys(("FAIL", "ERROR", "REFUSED", "LEFT", "HEALED", "error"), "bold red"),
    **dict.fromkeys(("WARNING", "SHIFT", "KNOWN", "warning", "allowed"), "yellow"),
    **dict.fromkeys(("PASS", "UPDATE", "SETTLED"), "bold green"),
    **dict.fromkeys(("NEW", "note"), "cyan"),
}
# A URL, an absolute path, or a path that ends in a file's suffix and perhaps a line number.
_TO_COPY = re.compile(r"://|^\W*/|\.[a-z]{2,5}(:\d+)*\W*$")
_ROOM_FOR_TAG = 8


class Page:
    def __init__(self, width: int = 80, splits_names: bool = False) -> None:
        """A screen would wrap a long name at its edge anyway. In a log, it must stay searchable."""
        self.width = width
        self.splits_names = splits_names
        self._lines: list[tuple[str, str, int]] = []
        """Text, style, and how many characters the style covers."""

    def say(self, text: str, indent: int = 0, style: str = "", hang: int = 0) -> None:
        for line in self._wrapped(text, indent, hang):
            self._add(line, style, len(line))

    def tagged(self, tag: str, text: str, indent: int = 0) -> None:
        """A paragraph whose first word stands out."""
        first, *rest = self._wrapped(f"{tag} {text}", indent, 2)
        self._add(first, STYLES.get(tag, "bold"), indent + len(tag))
        for line in rest:
            self._add(line)

    def verbatim(self, text: str, indent: int = 0, style: str = "") -> None:
        """Never wrapped, so that it can be copied."""
        for line in text.rstrip("\n").split("\n"):
            line = (" " * indent + printable(line)).rstrip()
            self._add(line, style, len(line))

    def table(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], indent: int = 2, name: int = 0
    ) -> None:
        """The column at index `name` has names, which wrap. The others have figures."""
        # rich is slow to import, and the pre-commit hook prints no table.
        from rich.console import Console
        from rich.table import Table
        from rich.text import Text

        table = Table(box=None, pad_edge=False, padding=(0, 1), collapse_padding=self.width < 80)
        for index, title in enumerate(header):
            heading = Text("\n".join(map(printable, title.split("\n"))))
            table.add_column(heading, justify="left" if index == name else "right", overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        drawn = io.StringIO()

        room = self.width - indent
        console = Console(file=drawn, width=room, height=1, color_system=None, force_jupyter=False)
        console.print(table)
        self.verbatim(drawn.getvalue(), indent)

    def more(self, hidden: int, what: str = "more") -> None:
        if hidden > 0:
            self.say(f"... and {hidden:,} {what}; --verbose lists them.", 2, "dim")

    def gap(self) -> None:
        if self._lines and self._lines[-1][0]:
            self._add("")

    def extend(self, other: "Page") -> None:
        self._lines += other._lines

    @property
    def height(self) -> int:
        return len(self._lines)

    def __str__(self) -> str:
        return "".join(line + "\n" for line, _, _ in self._lines).rstrip("\n") + "\n"

    def print_styled(self, stream: IO[str]) -> None:
        from rich.console import Console
        from rich.text import Text

        text = Text()
        for line, style, extent in self._lines:
            text.append(line[:extent], style).append(line[extent:] + "\n")
        text.rstrip()
        Console(file=stream, soft_wrap=True).print(text)

    def _wrapped(self, text: str, indent: int, hang: int) -> list[str]:
        """textwrap would drop the indent before a long name, or else break paths too."""
        text = printable(text)
        if indent + len(text) <= self.width:
            return [" " * indent + text]
        lines = [" " * indent]
        room = max(self.width - indent - hang, 2 * _ROOM_FOR_TAG)
        for piece in _pieces(text, room) if self.splits_names else _words(text):
            # A tag such as FAIL stays beside a name that fits on no line.
            has_text = len(lines[-1].strip()) > (
                _ROOM_FOR_TAG if len(piece) > room - _ROOM_FOR_TAG else 0
            )
            if has_text and len(lines[-1]) + len(piece.rstrip()) > self.width:
                lines.append(" " * (indent + hang))
            lines[-1] += piece
        return [line.rstrip() for line in lines]

    def _add(self, line: str, style: str = "", extent: int = 0) -> None:
        # GitHub's runner would obey these as commands.
        if line.lstrip().startswith("::"):
            line = line.replace("::", "\\::", 1)
        self._lines.append((line.replace("##[", "#\\#["), style, extent))


def _words(text: str) -> list[str]:
    return re.findall(r"[^ ]+ *", text)


def _pieces(text: str, room: int) -> Iterator[str]:
    """What stays on one line: a word with its spaces, or a long name's part up to `_` or `/`."""
    for word in _words(text):
        if len(word.rstrip()) <= room - _ROOM_FOR_TAG or _TO_COPY.search(word):
            yield word
        else:
            yield from re.findall(rf"(?:[^_/ ]{{1,{room - 1}}}[_/]?|[_/]) *", word)
