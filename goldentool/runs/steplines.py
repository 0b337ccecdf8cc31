"""Find the lines of a log that name a training step, and split them into fields."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from goldentool.runs.logtext import line_end, line_start

EXAMPLES = ("iteration 12/ 50 |", "step: 12", "step 12 |", "{'step': 12, ...}")
NUMBER = (
    r"[-+]?(?:(?:\d{1,3}(?:,\d{3})++(?!\d)|\d{1,40}+)(?:\.\d{0,40}+)?(?:[eE][-+]?\d{1,3}+)?"
    r"|\.\d{1,40}+|(?i:nan|inf(?:inity)?)\b)"
)
# `step` or `iter(ation)`. Starting with the letters that they share lets the regular expression
# engine skip through other text many times faster than starting with a choice would.
_STEP = re.compile(
    r"""te(?:
        (?<=ite)ration\ +(?P<iteration>\d{1,12})/\ *(?P<iterations>\d{1,18})\ *(?=\|)
      | (?:(?<=[sS]te)p|(?<=[iI]te)r(?:ation)?)
        (?:['"]?\ *[:=]\ *['"]?|\ +)\[?(?P<step>\d{1,3}(?:,\d{3}){1,3}(?!\d)|\d{1,12}+)(?!\.\d|\w)
        (?:\ */\ *(?P<steps>\d{1,18}))?
    )""",
    re.VERBOSE,
)
# What precedes a step that is only mentioned: `at step`, `warmup_step`, `time/step`.
_MENTION = re.compile(
    r"(?:\b(?:at|per|after|before|from|to|on|of|in|for|until|every|last|micro) +"
    r"|(?<!global)(?<!train)(?<!training)[_/.]|[a-z]-?)\Z",
    re.IGNORECASE,
)
_NOT_TRAINING = re.compile(
    r"(?i:(?<![\w/-])(?:val|valid|validation|validate|eval|evaluation|evaluating)(?![\w/-]))"
    r"|Error\b|Exception\b|\bERROR\b"
)
_UNIT = r"(?: ?(?:%|[KMGT]i?B\b|m?s\b(?![:=])))?"
_WORD = r"[A-Za-z(][\w()/.@%-]{0,60}+"
_FIELD = re.compile(
    rf"(?<![\w(])(?P<label>{_WORD}(?: {_WORD}){{0,7}}+)"
    r"""(?:['"]? *[:=] *['"]?| +)(?:tensor\(|np\.float\d\d\()?"""
    rf"(?P<number>{NUMBER}){_UNIT}(?![\w.:\[-])"
)
# `loss nan`, where nothing but the number's spelling tells it from a word of the label.
_BARE_NON_FINITE = re.compile(r"(?<=\w) (?=(?:nan|inf) *(?:[|,]|$))")
_CONTEXT = 400
_LONGEST_FIELDS = 2**14
_NUMBER = re.compile(NUMBER)
_MOST_LAYOUTS = 64

Field = tuple[str, str]
"""A label and its number, as printed."""


class StepLine(NamedTuple):
    step: int
    total: int | None
    start: int
    end: int
    has_bars: bool
    """It is of the form `iteration 12/ 50 | label: value |`."""
    text: str
    """The line's fields, without the step."""


def step_lines(block: str) -> Iterator[StepLine]:
    marks = (mark for mark in _STEP.finditer(block) if mark["iteration"] or _is_step(block, mark))
    previous_end = 0
    for mark, following in pairwise(chain(marks, [None])):
        assert mark is not None
        word = mark.start() - 1
        # Two ranks' records can share a line.
        limit = following.start() - 1 if following and following["iteration"] else len(block)
        end = block.find("\n", word, min(limit, word + _LONGEST_FIELDS))
        if end < 0:
            end = min(limit, word + _LONGEST_FIELDS)
        if mark["iteration"]:
            fields = block[mark.end() : end]
            yield StepLine(int(mark["iteration"]), int(mark["iterations"]), word, end, True, fields)
        elif word >= previous_end:
            fields = f"{block[line_start(block, word) : word][-_LONGEST_FIELDS:]}|"
            fields += block[mark.end() : end]
            total = int(mark["steps"]) if mark["steps"] else None
            yield StepLine(int(mark["step"].replace(",", "")), total, word, end, False, fields)
        else:
            continue
        previous_end = end


def _is_step(block: str, mark: re.Match[str]) -> bool:
    word = mark.start() - 1
    before = block[max(word - _CONTEXT, 0) : word].rpartition("\n")[2]
    return not _MENTION.search(before[-12:]) and not _NOT_TRAINING.search(before)


def fields(text: str) -> list[Field]:
    """The labels and numbers of `label: 1`, `label=1`, `'label': 1` and `label 1`."""
    if " nan" in text or " inf" in text:
        text = _BARE_NON_FINITE.sub(": ", text)
    return _FIELD.findall(text)


def whole_line(block: str, line: StepLine) -> str:
    return block[line_start(block, line.start) : line_end(block, line.start)]


class BarFields:
    """Splits `| label: value | label: value |`.

    Most lines have the labels of the line before, and one pattern made for that layout reads
    them several times faster than taking each line apart.
    """

    def __init__(self, is_used: Callable[[str], bool]) -> None:
        self._is_used = is_used
        self._layouts: dict[tuple[str, ...], re.Pattern[str]] = {}
        self._layout: re.Pattern[str] | None = None
        self._used: list[str] = []

    def split(self, text: str) -> tuple[list[Field], list[Field]]:
        """The fields whose closing bar shows that nothing was glued onto them, and the rest."""
        if self._layout and (match := self._layout.fullmatch(text)):
            return list(zip(self._used, match.groups(), strict=True)), []
        _, *cells, last = text.split("|")
        closed, unclosed, labels = [], fields(last), []
        for cell in cells:
            label, colon, rest = cell.partition(":")
            if colon:
                labels.append(label)
            if colon and not self._is_used(label):
                continue
            if _NUMBER.fullmatch(number := rest.strip()):
                closed.append((label, number))
            else:
                unclosed += fields(cell)
        if len(labels) == len(cells) and not unclosed:
            self._learn(tuple(labels))
        return closed, unclosed

    def _learn(self, labels: tuple[str, ...]) -> None:
        if labels not in self._layouts and len(self._layouts) < _MOST_LAYOUTS:
            cells = (
                rf"\|{re.escape(label)}:" + (f" *({NUMBER}) *" if self._is_used(label) else "[^|]*")
                for label in labels
            )
            self._layouts[labels] = re.compile("".join(cells) + r"\| *")
        self._layout = self._layouts.get(labels)
        self._used = [label for label in labels if self._is_used(label)]
