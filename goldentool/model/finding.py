"""Something that a maintainer should know about a golden or a run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")

CODES: dict[str, Severity] = {
    "unreadable": "error",
    "schema": "error",
    "empty": "error",
    "duplicate-key": "error",
    "non-finite": "error",
    "config-mismatch": "error",
    "truncated": "error",
    "metric-dropped": "error",
    "regression": "error",
    "precision-downgrade": "error",
    "runs-disagree": "error",
    "resume-mismatch": "error",
    "stale-run": "error",
    "crashed": "error",
    "unmatched": "error",
    "known-issue-healed": "error",
    "header-mismatch": "warning",
    "legacy-format": "warning",
    "legacy-precision": "warning",
    "mixed-precision": "warning",
    "unchecked-metric": "warning",
    "config-unreadable": "warning",
    "shape-mismatch": "warning",
    "large-shift": "warning",
    "sibling-not-refreshed": "warning",
    "creep": "warning",
    "golden-deleted": "warning",
    "golden-missing": "warning",
    "unexpected-golden": "warning",
    "partial-source": "warning",
    "precision-only": "note",
    "numeric-drift": "note",
    "improvement": "note",
    "localized": "note",
    "warmup-window": "note",
    "intermittent": "note",
    "known-issue": "note",
    "not-selected": "note",
    "too-few-runs": "note",
}
NO_GOLDEN_CODES = frozenset({"unreadable", "schema", "empty"})
# With these there is nothing to record, so no reason can justify it.
UNALLOWABLE_CODES = NO_GOLDEN_CODES | {"crashed", "unmatched"}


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
    return Finding(code, severity or CODES[code], message, metric, step)


def by_severity(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(dict.fromkeys(findings), key=lambda f: SEVERITIES.index(f.severity)))
