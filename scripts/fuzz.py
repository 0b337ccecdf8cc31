"""Fuzz a parser with atheris: `python -m scripts.fuzz TARGET [-max_total_time=60]`."""

import io
import struct
import sys
from collections.abc import Callable
from pathlib import PurePosixPath

import atheris

with atheris.instrument_imports(include=["goldentool"]):
    from goldentool.formats.options import ReadOptions
    from goldentool.formats.reader import FORMATS, read_bytes
    from goldentool.model.limits import Limits
    from goldentool.model.report import Source
    from goldentool.profiles.naming import Naming, golden_name
    from goldentool.runs.entry import Entry
    from goldentool.runs.locating import TestIndex, latest_attempts
    from goldentool.runs.logs import LogReader
    from goldentool.runs.tensorboard import read_events


def logs(data: bytes) -> None:
    reader = LogReader()
    reader.read(io.BytesIO(data))
    for target in ("series", "bridge"):
        if golden := reader.golden(target):
            FORMATS[target].write(golden, None)


def events(data: bytes) -> None:
    from tensorboardX.record_writer import masked_crc32c

    # A fuzzer cannot guess checksums, so the data also goes in as a well-framed record.
    parts = (struct.pack("<Q", len(data)), data)
    framed = b"".join(part + struct.pack("<I", masked_crc32c(part)) for part in parts)
    read_events(io.BytesIO(framed + data), bool, Limits())


def goldens(data: bytes) -> None:
    for name in ("a.csv", "a.jsonl", "a.json"):
        document = read_bytes(data, name, ReadOptions())
        assert document.golden is not None or document.defects
        if document.golden is not None:
            FORMATS[document.golden.format].write(document.golden, document)


def names(data: bytes) -> None:
    parts = tuple(filter(None, data.decode(errors="surrogateescape").split("/"))) or ("a",)
    for naming in (Naming(), Naming.from_template("{test}_{gpu}_{dtype}.json")):
        naming.identify(PurePosixPath(*parts[:-1], golden_name(parts[-1])))
    entry = Entry((), parts, "", 0, 0.0, io.BytesIO, Source(""))
    index = TestIndex(["gpt/small", "moe/small"])
    for latest in latest_attempts([entry, entry]):
        index.locate(latest)
        index.mirrored(latest)


TARGETS: dict[str, Callable[[bytes], None]] = {
    f.__name__: f for f in (logs, events, goldens, names)
}

if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TARGETS:
        sys.exit(f"Name a target: {', '.join(TARGETS)}.")
    atheris.Setup([sys.argv[0], *sys.argv[2:]], TARGETS[sys.argv[1]])
    atheris.Fuzz()
