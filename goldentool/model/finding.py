"""Something that a maintainer should know about a golden or a run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Trait(Flag):
    NONE = 0
    NO_GOLDEN = auto()
    """The file holds no golden."""
    NO_VALUES = auto()
    """There is nothing to record, so no reason can justify an update."""
    SPOILS_RUN = auto()
    """The run's values are not those of a whole, healthy training."""
    OF_THE_RUNS = auto()
    """It is about the runs, and so holds whichever of their metrics an update takes."""
    UNSEEN_IN_GIT = auto()
    """Only the runs show it, so `review` cannot find it again."""
    DOUBT = auto()
    """As a warning, it means that a person should look before the golden is refreshed."""
    OFTEN_SHARED = auto()
    """One cause often gives it to many goldens, and then only the first keeps it as a warning."""
    BEYOND_ALLOW = auto()
    """The values are there, but no override would make them work."""


@dataclass(frozen=True)
class Code:
    severity: Severity
    """The usual one. A finding may be milder."""
    traits: Trait = Trait.NONE

    @property
    def allowable(self) -> bool:
        """Whether `--allow` can override it."""
        return not self.traits & (Trait.NO_VALUES | Trait.BEYOND_ALLOW)


_NOT_A_GOLDEN = Trait.NO_GOLDEN | Trait.NO_VALUES | Trait.SPOILS_RUN
_A_BAD_RUN = Trait.SPOILS_RUN | Trait.OF_THE_RUNS
_ONLY_IN_RUNS = Trait.OF_THE_RUNS | Trait.UNSEEN_IN_GIT

CODES: dict[str, Code] = {
    "unreadable": Code("error", _NOT_A_GOLDEN),
    "schema": Code("error", _NOT_A_GOLDEN),
    "empty": Code("error", _NOT_A_GOLDEN),
    "crashed": Code("error", Trait.NO_VALUES),
    "unmatched": Code("error", Trait.NO_VALUES),
    "duplicate-key": Code("error"),
    "non-finite": Code("error", _A_BAD_RUN),
    "truncated": Code("error", _A_BAD_RUN | Trait.DOUBT),
    "implausible": Code("error", _A_BAD_RUN),
    "lint": Code("error", Trait.BEYOND_ALLOW),
    "unguarded": Code("error"),
    "config-mismatch": Code("error"),
    "metric-dropped": Code("error", Trait.OFTEN_SHARED),
    "regression": Code("error"),
    "precision-downgrade": Code("error"),
    "runs-disagree": Code("error", _ONLY_IN_RUNS),
    "resume-mismatch": Code("error", _ONLY_IN_RUNS),
    "stale-run": Code("error", _ONLY_IN_RUNS),
    "known-issue-healed": Code("error"),
    "merge-conflict": Code("error", Trait.NO_VALUES),
    "merge-joined": Code("warning"),
    "merge-spliced": Code("warning"),
    "header-mismatch": Code("warning"),
    "legacy-format": Code("warning"),
    "legacy-precision": Code("warning"),
    "mixed-precision": Code("warning"),
    "unchecked-metric": Code("warning"),
    "config-unreadable": Code("warning", Trait.OF_THE_RUNS),
    "shape-mismatch": Code("warning", Trait.OFTEN_SHARED),
    "large-shift": Code("warning"),
    "inputs-changed": Code("warning", Trait.DOUBT),
    "returns-to-earlier": Code("warning", Trait.DOUBT),
    "unlike-siblings": Code("warning", Trait.DOUBT),
    "will-go-stale": Code("warning", Trait.OFTEN_SHARED),
    "quarantined": Code("warning", Trait.OFTEN_SHARED),
    "sibling-not-refreshed": Code("warning", Trait.OFTEN_SHARED),
    "creep": Code("warning"),
    "golden-deleted": Code("warning", Trait.OFTEN_SHARED),
    "golden-missing": Code("warning"),
    "unexpected-golden": Code("warning", Trait.DOUBT),
    "partial-source": Code("warning", _ONLY_IN_RUNS),
    "precision-only": Code("note"),
    "numeric-drift": Code("note"),
    "improvement": Code("note"),
    "localized": Code("note"),
    "warmup-window": Code("note"),
    "intermittent": Code("note", Trait.OF_THE_RUNS),
    "known-issue": Code("note", Trait.OF_THE_RUNS),
    "not-selected": Code("note"),
    "planned-exit": Code("note"),
    "fixed": Code("note"),
    "too-few-runs": Code("note"),
    "lasting-step": Code("note"),
}


def codes_with(trait: Trait) -> frozenset[str]:
    return frozenset(name for name, code in CODES.items() if trait in code.traits)


NO_GOLDEN_CODES = codes_with(Trait.NO_GOLDEN)
UNALLOWABLE_CODES = frozenset(name for name, code in CODES.items() if not code.allowable)


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    message: str
    metric: str | None = None
    step: int | None = None
    file: str | None = None
    line: int | None = None
    column: int | None = None
    pointer: str | None = None
    """The place inside the JSON, as an RFC 6901 pointer."""
    inherited: bool = False
    """The old golden had this defect too."""
    allowed: str | None = None
    """The reason for which someone overrode this error."""

    @property
    def blocks(self) -> bool:
        return self.severity == "error" and self.allowed is None

    def has(self, trait: Trait) -> bool:
        """False for a code that only a later release knows, as in a stored report."""
        return self.code in CODES and trait in CODES[self.code].traits

    def as_note(self) -> "Finding":
        return replace(self, severity="note")

    def as_inherited(self) -> "Finding":
        return replace(self, severity="note", inherited=True)


def finding(
    code: str,
    message: str,
    metric: str | None = None,
    step: int | None = None,
    *,
    severity: Severity | None = None,
) -> Finding:
    """A finding with its code's usual severity, unless one is given."""
    return Finding(code, severity or CODES[code].severity, message, metric, step)


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(dict.fromkeys(findings), key=lambda f: SEVERITIES.index(f.severity)))
