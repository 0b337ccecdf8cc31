"""Find in a log why a job died."""

import re

from goldentool.model.words import quote

# By priority: running out of memory on one rank makes the others time out.
_CAUSES = {
    "out of memory": (
        b"out of memory",
        b"outofmemoryerror",
        b"oom-kill",
        b"oom_kill",
        b"cublas_status_alloc_failed",
    ),
    "a collective timeout": (
        b"collective operation timeout",
        b"collective timeout",
        b"nccl timeout",
        b"nccl operations have failed or timed out",
    ),
    "a NaN loss": (b"found nan", b"unexpected result nan", b"loss is nan", b"nan loss"),
    "a time limit": (
        b"due to time limit",
        b"time limit exceeded",
        b"execution took longer than",
        b"exceeded the maximum execution time",
    ),
}
_EXCEPTION = re.compile(rb"(?:Error|Exception)(?::|[ \t]*$)", re.MULTILINE)
# Launchers raise these after the real failure.
_ECHOES = (b"ChildFailedError", b"SignalException", b"CalledProcessError")
_CONTEXT = 160


class CrashFinder:
    def __init__(self) -> None:
        self._lines: dict[str, str] = {}
        self._exception: str | None = None

    def feed(self, lines: bytes) -> None:
        lowered = lines.lower()
        for cause, marks in _CAUSES.items():
            if cause in self._lines:
                break
            if hits := [at for mark in marks if (at := lowered.find(mark)) >= 0]:
                self._lines[cause] = _line_around(lines, min(hits))
        if b"Error" in lines or b"Exception" in lines:
            for match in reversed(list(_EXCEPTION.finditer(lines))):
                is_echo = (
                    lines[max(match.start() - 32, 0) : match.end()]
                    .rstrip(b": \t")
                    .endswith(_ECHOES)
                )
                if not is_echo or self._exception is None:
                    self._exception = _line_around(lines, match.start())
                if not is_echo:
                    break

    @property
    def cause(self) -> str | None:
        for cause in _CAUSES:
            if cause in self._lines:
                return f"{cause}: {quote(self._lines[cause])}"
        return self._exception and f"an exception: {quote(self._exception)}"


def _line_around(lines: bytes, position: int) -> str:
    before = lines[max(position - _CONTEXT // 2, 0) : position].rpartition(b"\n")[2]
    after = lines[position : position + _CONTEXT].partition(b"\n")[0]
    return (before + after).decode(errors="replace").strip()
