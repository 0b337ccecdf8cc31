"""What a format's module provides. `registry` lists them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

from goldentool.formats.document import Document
from goldentool.formats.options import ReadOptions
from goldentool.formats.spans import Place
from goldentool.model.finding import Finding
from goldentool.model.golden import FormatName, Golden
from goldentool.model.identity import Identity


@dataclass(frozen=True)
class Traits:
    stepped: bool = False
    """Its metrics are series by step, so a run of any such format can update it."""
    may_be_in_string: bool = False
    """Its CI also reads the JSON from inside a JSON string."""
    null_is_nan: bool = True
    """A null where a number belongs is some JSON writer's spelling of NaN."""


@dataclass(frozen=True)
class Update:
    """What to take from which run."""

    run: Document
    identity: Identity
    metrics: Collection[str] | None
    """None for all of them."""
    options: ReadOptions


class Format(Protocol):
    NAME: FormatName
    TRAITS: Traits

    def write(self, golden: Golden, like: Document | None) -> str:
        """The text of a new file, in the layout of `like` where there is one."""

    def updated(self, old: Document | None, update: Update) -> str:
        """The golden's next text, in the form of `old`. Raise `FormatError` if there is none."""

    def same_content(self, old: Document, new: Document) -> bool:
        """Whether two files of this format differ in nothing but layout."""

    def locate(
        self, document: Document, finding: Finding, identity: Identity | None
    ) -> tuple[int, Place]:
        """The line and place of the finding's metric and step."""


class JsonFormat(Format, Protocol):
    def detect(self, data: Any) -> bool:
        """Whether the data has this format's marks, even if it is damaged."""

    def read(self, data: Any, options: ReadOptions) -> Golden:
        """Raise `SchemaError` unless the data follows the format's schema."""


class TextFormat(Format, Protocol):
    def claims(self, text: str, name: str) -> bool:
        """Whether the file is in this format, and not one JSON value."""

    def read_text(self, text: str, options: ReadOptions) -> Document:
        """Raise `FormatError` if the text cannot be read."""
