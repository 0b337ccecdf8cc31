"""Fit Markdown into a forge's limit by leaving out what matters least."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from goldentool.model.words import count, listing

Weight = Literal["essential", "error", "warning", "figure", "detail"]
_ORDER: tuple[Weight, ...] = ("essential", "error", "warning", "figure", "detail")
_ROOM_FOR_NOTE = 240


@dataclass
class Section:
    """It appears only if one of its items does."""

    opening: str = ""
    closing: str = ""
    items: list[tuple[Weight, str]] = field(default_factory=list)

    @classmethod
    def folded(cls, summary: str, opening: str = "") -> "Section":
        return cls(
            f"<details><summary>{summary}</summary>\n" + (opening and f"\n{opening}"),
            "\n</details>",
        )

    def add(self, weight: Weight, text: str) -> "Section":
        self.items.append((weight, text))
        return self


def fit(sections: Sequence[Section], limit: int | None) -> str:
    whole = _joined(sections)
    if limit is None or _size(whole) <= limit:
        return whole
    room, opened, kept = limit - _ROOM_FOR_NOTE, set[int](), set[tuple[int, int]]()
    omitted: Counter[str] = Counter()
    items = [
        (_ORDER.index(weight), where, index, weight, text)
        for where, section in enumerate(sections)
        for index, (weight, text) in enumerate(section.items)
    ]
    for _, where, index, weight, text in sorted(items):
        frame = sections[where].opening + sections[where].closing
        cost = _size(text) + 1 + (0 if where in opened else _size(frame) + 4)
        # Once one item is left out, nothing lighter may take its place.
        if cost > room or omitted.keys() - {"essential"}:
            omitted[weight] += 1
            continue
        room -= cost
        opened.add(where)
        kept.add((where, index))
    shrunk = [
        Section(s.opening, s.closing, [x for i, x in enumerate(s.items) if (where, i) in kept])
        for where, s in enumerate(sections)
    ]
    left_out = listing(count(number, f"{weight} line") for weight, number in omitted.items())
    note = f"Left out to fit the size limit: {left_out}. The JSON report has everything."
    return _joined([*shrunk, Section().add("essential", note)])


def _joined(sections: Sequence[Section]) -> str:
    texts = (
        "\n".join(filter(None, [s.opening, *(text for _, text in s.items), s.closing]))
        for s in sections
        if s.items
    )
    return "\n\n".join(texts) + "\n"


def _size(text: str) -> int:
    """In bytes, which is safe however a forge counts characters."""
    return len(text.encode())
