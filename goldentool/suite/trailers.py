"""The trailers that `update` writes, and `review` and `history` read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from goldentool.model.words import printable

RUN_TRAILER = "Goldentool-Run"
URL_TRAILER = "Goldentool-URL"
COMMIT_TRAILER = "Goldentool-Commit"
JOB_TRAILER = "Goldentool-Job"
ALLOW_TRAILER = "Goldentool-Allow"
REASON_TRAILER = "Goldentool-Reason"
ALLOW_VARIABLE = "GOLDENTOOL_ALLOW"
"""Tells the hook which codes the commit under way overrides, since it cannot see the message."""
# Anywhere in the message, since a squash merge moves trailers away from its end.
_TRAILER = re.compile(rf"^({ALLOW_TRAILER}|{REASON_TRAILER}): *(\S.*?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Allowance:
    code: str
    path: str
    reason: str


def trailer(key: str, value: str) -> str:
    return f"{key}: {printable(value).strip()}"


def allowances(message: str) -> Iterator[Allowance]:
    """Each reason covers the allowances above it. One without a reason counts for nothing."""
    waiting: list[list[str]] = []
    for key, value in _TRAILER.findall(message):
        if key == ALLOW_TRAILER:
            waiting.append(value.split(" ", 1))
        else:
            yield from (Allowance(w[0], w[1], value) for w in waiting if len(w) == 2)
            waiting = []


def run_commits(message: str) -> list[str]:
    return re.findall(rf"^{COMMIT_TRAILER}: (\w\S*)$", message, re.MULTILINE)


def recorded_reason(message: str, path: str) -> str:
    """Why a commit changed a golden: the reason given for it, else the commit's subject."""
    own = [allowance.reason for allowance in allowances(message) if allowance.path == path]
    given = [value for key, value in _TRAILER.findall(message) if key == REASON_TRAILER]
    return next(iter(own or given), message.partition("\n")[0])
