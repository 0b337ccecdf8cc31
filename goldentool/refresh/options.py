"""What an update takes, what it overrides, and where it commits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from goldentool.model.errors import GoldentoolError, suggestion
from goldentool.model.finding import CODES, UNALLOWABLE_CODES
from goldentool.model.words import quote
from goldentool.refresh.plan import Only


@dataclass(frozen=True)
class UpdateOptions:
    all: bool = False
    """Take every golden that differs, not only the failing and new ones."""
    only: Only | None = None
    allow: Sequence[str] = ()
    reason: str | None = None
    skip_refused: bool = False
    dry_run: bool = False
    commit: bool = True
    branch: str | None = None
    split: Literal["gpu", "test"] | None = None
    signoff: bool = False

    def __post_init__(self) -> None:
        errors = {code for code, kind in CODES.items() if kind.severity == "error"}
        for code in self.allow:
            if code in UNALLOWABLE_CODES:
                raise GoldentoolError(f"With `{code}` there is nothing to record, so no --allow.")
            if code not in CODES:
                hint = suggestion(code, errors - UNALLOWABLE_CODES)
                raise GoldentoolError(f"--allow {quote(code)} is no finding code. {hint}")
        if self.allow and not (self.reason or "").strip():
            raise GoldentoolError("--allow needs --reason, which the commit records.")
        if not self.commit and (self.branch or self.split):
            raise GoldentoolError("--no-commit cannot go with --branch or --split. Drop one.")
