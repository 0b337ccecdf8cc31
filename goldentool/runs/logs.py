"""Read Megatron-LM's and Megatron-Bridge's console logs, as a stream."""

import codecs
import math
import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator
from typing import IO

import numpy as np

from goldentool.formats.encoding import detect_encoding
from goldentool.model.golden import FormatName, Golden, Series
from goldentool.runs.crashes import CrashFinder

_CHUNK = 2**20
_LONGEST_LINE = 2**16
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_NUMBER = rb"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|(?i:nan|inf))"
_DECIMAL = rb"\d+(?:\.\d+)?"
_RECORD = re.compile(
    rb"iteration +(?P<iteration>\d{1,12})/ *\d+ *(?P<fields>\|(?:(?!iteration +\d+/)[^|\n]*\|)*)"
    rb"|Step Time ?: *[\d.]+s GPU utilization: *(?P<utilization>"
    + _NUMBER
    + rb") ?(?:MODEL_)?TFLOP"
    rb"|\[Rank (?P<rank>\d{1,9})\] \(after (?P<after>\d{1,12}) iterations\) "
    rb"memory \((?P<unit>[MG])B\)(?P<memory>(?: *\| *[a-z_ -]+: *" + _DECIMAL + rb")*)"
)
# The closing bar shows that no other rank's text was glued onto the number.
_FIELD = re.compile(rb"\| *([^|:]{1,60}): *(" + _NUMBER + rb") *(?=\|)")
_MEMORY_FIELD = re.compile(rb"\| *([a-z_ -]+): *(" + _DECIMAL + rb")")
_STEP_TIME = "elapsed time per iteration (ms)"
_UTILIZATION = "GPU utilization"
_MEGATRON_MEMORY = {
    b"allocated": "mem-allocated-bytes",
    b"max allocated": "mem-max-allocated-bytes",
}
_BRIDGE_MEMORY = {b"mem-allocated-gigabytes": "alloc", b"mem-max-allocated-gigabytes": "max_alloc"}


class _Points:
    """Packed, since a long log has millions. The first value of a step wins."""

    def __init__(self) -> None:
        self.steps = array("q")
        self.values = array("d")
        self.late: dict[int, float] = {}

    def add(self, step: int, value: float) -> None:
        if not self.steps or step > self.steps[-1]:
            self.steps.append(step)
            self.values.append(value)
        elif self.steps[bisect_left(self.steps, step)] != step:
            self.late.setdefault(step, value)

    def series(self) -> Series:
        steps, values = np.frombuffer(self.steps, np.int64), np.frombuffer(self.values)
        if self.late:
            steps, order = np.unique([*steps, *self.late], return_index=True)
            values = np.append(values, [*self.late.values()])[order]
        return Series(steps, values)


class LogReader:
    """Collects one job's logs."""

    def __init__(self, last_step: int | None = None) -> None:
        self.crash = CrashFinder()
        self._last_step = last_step or math.inf
        self._points: dict[str, _Points] = {}
        self._memory: dict[str, dict[int, tuple[int, float]]] = {}
        self._gigabytes: dict[str, float] = {}
        self._utilization: float | None = None

    def read(self, stream: IO[bytes]) -> None:
        for lines in _whole_lines(stream):
            self.crash.feed(lines)
            if b"iteration" not in lines and b"Step Time" not in lines:
                continue
            for match in _RECORD.finditer(lines):
                if match["iteration"]:
                    self._iteration(int(match["iteration"]), match["fields"])
                elif match["utilization"]:
                    self._utilization = float(match["utilization"])
                else:
                    self._memory_line(match)

    def golden(self, target: FormatName | None) -> Golden | None:
        """The values under the names and steps of the golden's format. None without steps."""
        logged = {name: points.series() for name, points in self._points.items()}
        if not logged:
            return None
        if target == "bridge" or (target is None and _UTILIZATION in logged):
            names = ("lm loss", _STEP_TIME, _UTILIZATION)
            metrics = {
                name: Series(logged[name].steps - 1, logged[name].values).where(
                    logged[name].steps > 0
                )
                for name in names
                if name in logged
            }
            memory = {name: Series.single(value) for name, value in self._gigabytes.items()}
            return Golden("bridge", metrics | memory, approximate=True)
        metrics = {name: series for name, series in logged.items() if name.endswith("loss")}
        if "num zeros" in logged:
            metrics["num-zeros"] = logged["num zeros"]
        for name, by_step in self._memory.items():
            metrics[name] = Series.of({step: value for step, (_, value) in by_step.items()})
        if time := logged.get(_STEP_TIME):
            metrics["iteration-time"] = Series(time.steps, time.values / 1000)
        return Golden("series", metrics, approximate=True)

    def _iteration(self, step: int, fields: bytes) -> None:
        values = {_UTILIZATION: self._utilization} if self._utilization is not None else {}
        self._utilization = None
        if step > self._last_step and self._points:
            return
        for raw, number in _FIELD.findall(fields):
            name = raw.decode(errors="replace").strip()
            if name in (_STEP_TIME, "num zeros") or (name.endswith("loss") and len(name) < 40):
                values[name] = float(number)
        for name, value in values.items():
            if name not in self._points:
                self._points[name] = _Points()
            self._points[name].add(step, value)

    def _memory_line(self, match: re.Match[bytes]) -> None:
        step, rank = int(match["after"]), int(match["rank"])
        for raw, number in _MEMORY_FIELD.findall(match["memory"]):
            value = float(number)
            if raw in _MEGATRON_MEMORY and match["unit"] == b"M":
                by_step = self._memory.setdefault(_MEGATRON_MEMORY[raw], {})
                if rank < by_step.get(step, (math.inf,))[0]:
                    by_step[step] = rank, value * 2**20
            elif raw in _BRIDGE_MEMORY:
                self._gigabytes.setdefault(_BRIDGE_MEMORY[raw], value)
            elif raw == b"mem-max-reserved-gigabytes":
                self._gigabytes["max_reserved"] = max(self._gigabytes.get("max_reserved", 0), value)


def _whole_lines(stream: IO[bytes]) -> Iterator[bytes]:
    """Blocks that end with a line, as UTF-8 and without colour codes."""
    chunk = stream.read(_CHUNK)
    encoding = detect_encoding(chunk[:4])
    decoder = None if "8" in encoding else codecs.getincrementaldecoder(encoding)("replace")
    rest = b""
    while chunk:
        text = (decoder.decode(chunk).encode() if decoder else chunk).replace(b"\r", b"\n")
        text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # As copied from a web page.
        lines, _, rest = (rest[-_LONGEST_LINE:] + text).rpartition(b"\n")
        if len(rest) > _LONGEST_LINE:
            lines, rest = lines + b"\n" + rest, b""
        yield _COLOUR.sub(b"", lines)
        chunk = stream.read(_CHUNK)
    yield _COLOUR.sub(b"", rest)
