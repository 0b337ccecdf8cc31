"""A file that has been read, and what each format's module provides."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Protocol

from goldentool.formats.spans import Place
from goldentool.model.finding import Finding
from goldentool.model.golden import FormatName, Golden
from goldentool.model.identity import Identity


@dataclass(frozen=True, eq=False)
class Document:
    golden: Golden | None
    """None when the file is no golden; `defects` then says why."""
    text: str = ""
    """What a whole-file update writes."""
    data: Any = None
    defects: tuple[Finding, ...] = ()
    quirks: tuple[Finding, ...] = ()
    """Harmless in a run, but CI could not read a checked-in golden that has them."""

    @property
    def values(self) -> Golden:
        if self.golden is None:
            raise ValueError("the document holds no golden")
        return self.golden


def values_for(document: Document | None, identity: Identity) -> Golden | None:
    """One part of a file that serves several tests or GPUs, or all of any other golden."""
    return document.golden.part_for(identity) if document and document.golden else None


class Format(Protocol):
    def write(self, golden: Golden, like: Document | None) -> str:
        """The text of a file, in the layout of `like` where there is one."""

    def merge(self, old: Document, run: Document, metrics: Collection[str], gpu: str | None) -> str:
        """The old text with only these metrics taken from the run."""

    def locate(self, document: Document, finding: Finding) -> tuple[int, Place]:
        """The line and place of the finding's metric and step."""


class JsonFormat(Format, Protocol):
    NAME: FormatName

    def detect(self, data: dict[str, Any]) -> bool: ...

    def read(self, data: Any) -> Golden:
        """Raise `SchemaError` unless the data follows the format's schema."""
