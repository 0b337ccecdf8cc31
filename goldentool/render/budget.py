"""Fit Markdown to a reader's patience by folding, and to a forge's limit by leaving out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from goldentool.model.words import count, listing

Weight = Literal["essential", "summary", "error", "warning", "figure", "detail"]
_ORDER: tuple[Weight, ...] = ("essential", "summary", "error", "warning", "figure", "detail")
_MOST_UNFOLDED = 5000
_ROOM_FOR_NOTE = 240
_ROOM_FOR_FOLD = 80


@dataclass
class Section:
    """It appears only if one of its items does. Essential items are never folded."""

    title: str = ""
    """Our own words, since it is not escaped."""
    opening: str = ""
    """What goes before the items wherever they appear, such as a table's head."""
    closing: str = ""
    folded: bool = False
    most_unfolded: int | None = None
    items: list[tuple[Weight, str]] = field(default_factory=list)

    def add(self, weight: Weight, text: str) -> "Section":
        self.items.append((weight, text))
        return self

    def frame(self) -> tuple[str, str]:
        if self.folded:
            top = f"<details><summary>{self.title}</summary>\n"
            return _lines(top, self.opening), _lines(self.closing, "\n</details>")
        return _lines(f"### {self.title}\n" if self.title else "", self.opening), self.closing


_Place = tuple[int, int]
"""The index of a section, and of an item in it."""


def fit(sections: Sequence[Section], limit: int | None) -> str:
    sections = _with_the_excess_folded([section for section in sections if section.items])
    whole = _joined(sections)
    if limit is None or _size(whole) <= limit:
        return whole
    kept = _heaviest(sections, limit - _ROOM_FOR_NOTE)
    shrunk, omitted = [], Counter[Weight]()
    for where, section in enumerate(sections):
        stay, go = _parted(section, where, kept)
        shrunk.append(stay)
        omitted.update(weight for weight, _ in go.items)
    left_out = listing(count(omitted[w], f"{w} line") for w in _ORDER if omitted[w])
    note = f"Left out to fit the size limit: {left_out}. The JSON report has everything."
    return _joined([*shrunk, Section().add("essential", note)])


def _with_the_excess_folded(sections: Sequence[Section]) -> list[Section]:
    """What does not fit on the reader's screen moves to a fold below its section."""
    candidates = [
        replace(s, items=[] if s.folded else s.items[: s.most_unfolded]) for s in sections
    ]
    kept = _heaviest(candidates, _MOST_UNFOLDED - _ROOM_FOR_NOTE - _ROOM_FOR_FOLD * len(sections))
    kept |= {
        (where, index)
        for where, section in enumerate(candidates)
        for index, (weight, _) in enumerate(section.items)
        if weight == "essential"
    }
    arranged = []
    for where, section in enumerate(sections):
        stay, go = _parted(section, where, kept)
        if not section.folded:
            number = f"{len(go.items):,} more" if stay.items else f"{len(go.items):,}"
            go = replace(go, title=f"{section.title or 'Details'}: {number}", folded=True)
        arranged += [stay, go]
    return arranged


def _heaviest(sections: Sequence[Section], room: int) -> set[_Place]:
    items = [
        (_ORDER.index(weight), where, index, weight, text)
        for where, section in enumerate(sections)
        for index, (weight, text) in enumerate(section.items)
    ]
    opened, kept = set[int](), set[_Place]()
    for _, where, index, weight, text in sorted(items):
        cost = _size(text) + 1
        if where not in opened:
            cost += _size("".join(sections[where].frame())) + 4
        if cost <= room:
            room -= cost
            opened.add(where)
            kept.add((where, index))
        elif weight not in ("essential", "summary"):
            break  # Nothing lighter may take this item's place.
    return kept


def _parted(section: Section, where: int, kept: set[_Place]) -> tuple[Section, Section]:
    """The section with its kept items, and with the others."""
    stay, go = replace(section, items=[]), replace(section, items=[])
    for index, item in enumerate(section.items):
        (stay if (where, index) in kept else go).items.append(item)
    return stay, go


def _joined(sections: Sequence[Section]) -> str:
    texts = []
    for section in sections:
        if section.items:
            top, bottom = section.frame()
            texts.append(_lines(top, *(text for _, text in section.items), bottom))
    return "\n\n".join(texts) + "\n"


def _lines(*texts: str) -> str:
    return "\n".join(filter(None, texts))


def _size(text: str) -> int:
    """In bytes, which is safe however a forge counts characters."""
    return len(text.encode())
