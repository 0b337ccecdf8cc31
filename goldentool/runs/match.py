"""A golden, and what the runs left for it."""

from dataclasses import dataclass, field

from goldentool.model.identity import Identity
from goldentool.runs.entry import Output

UNKNOWN_TEST = "?"


@dataclass(frozen=True)
class Match:
    path: str
    identity: Identity
    outputs: list[Output] = field(default_factory=list)
    """Several are repeats."""
    problem: str | None = None
    """Why `path` is only a best description, and no golden to compare with or write."""
    is_new: bool = False
