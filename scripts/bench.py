"""Time whole processes in turn, and print median ratios and peak memory as a Markdown table."""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from scripts import bench_data

Command = list[str | Path]
PROJECT = Path(__file__).resolve().parent.parent
LOAD_ONLY = """
import json, sys
for path in open(sys.argv[1]).read().splitlines():
    try:
        with open(path) as file:
            json.load(file)
    except ValueError:
        pass
"""
THEIR_READER = """
import sys
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
sum(len(event.summary.value) for event in EventFileLoader(sys.argv[1]).Load())
"""


@dataclass(frozen=True)
class Case:
    work: str
    target: str
    ours: Command
    baseline: Command | None = None
    unit: str = "P"
    slow: bool = False


def timed(command: Command, folder: Path) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes of the largest process."""
    started = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=folder, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command[:3]} exited with {process.returncode}.")
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def cases(scratch: Path, tree: bench_data.Tree) -> Iterator[Case]:
    goldens = sorted(tree.root.rglob("golden_values*.json"))
    (scratch / "paths").write_text("\n".join(map(str, goldens)))
    load: Command = [sys.executable, "-c", LOAD_ONLY, scratch / "paths"]
    schemas = PROJECT / "schemas"
    check: Command = ["check-jsonschema", "--schemafile", schemas / "series.schema.json"]
    stepped = [path for path in goldens if b'"start_step"' in path.read_bytes()]
    ordinary = sorted(stepped, key=lambda path: path.stat().st_size)[len(stepped) // 2]
    validate: Command = ["goldentool", "validate"]
    hook: Command = ["goldentool-validate", ordinary]
    theirs = "of check-jsonschema's time"

    yield Case("`validate`, whole tree", "2.5 P", validate, load)
    yield Case("The same, on one core", "none", ["env", "GOLDENTOOL_WORKERS=1", *validate], load)
    yield Case("`validate`, whole tree", "0.067", validate, [*check, *stepped], theirs, slow=True)
    yield Case("The hook on one file", "1", hook, [*check, ordinary], theirs)
    copy = shutil.copytree(tree.root, scratch / "copy")
    yield Case("`diff` against a copy", "6 P", ["goldentool", "diff", copy], load)
    review: Command = ["goldentool", "review", f"{tree.refresh}^", tree.refresh]
    yield Case("`review` of 308 files", "5 P", review, load)
    yield Case("`history`, whole suite", "40 P", ["goldentool", "history"], load, slow=True)

    large, copies = bench_data.tenfold(tree.root, scratch)
    once = "times the time of one"
    work, target = "ten trees", "11, 500 MB"
    yield Case(f"`validate`, {work}", target, [*validate, "--root", large], validate, once, True)
    diffs: list[Command] = [
        ["goldentool", "diff", copies, "--root", large],
        ["goldentool", "diff", copy],
    ]
    yield Case(f"`diff`, {work}", target, diffs[0], diffs[1], once, slow=True)

    events = bench_data.million_scalars(scratch)
    reader: Command = [sys.executable, "-c", THEIR_READER, events]
    extract: Command = ["goldentool", "extract", events]
    yield Case("1 million scalars", "0.2", extract, reader, "of tensorboard's time", slow=True)
    log = bench_data.gigabyte_log(scratch)
    yield Case("A 1 GB log", "200 MB", ["goldentool", "extract", log], slow=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="run the cases with this in their name")
    wanted = parser.parse_args().only
    compileall.compile_dir(PROJECT / "goldentool", quiet=1)  # As an installed package is.
    with tempfile.TemporaryDirectory() as name:
        tree = bench_data.tree(Path(name))
        print(f"{tree.origin}, {os.cpu_count()} cores, Python {sys.version.split()[0]}\n")
        print("| Work | At most | Measured | Seconds | Peak MB |\n|---|---|---|---|---|")
        for case in cases(Path(name), tree):
            if wanted not in case.work:
                continue
            rounds = [
                (*timed(case.ours, tree.top), case.baseline and timed(case.baseline, tree.top)[0])
                for _ in range(3 if case.slow else 21)
            ]
            ratios = [seconds / theirs for seconds, _, theirs in rounds if theirs]
            ratio = f"{median(ratios):.3g} {case.unit}" if ratios else ""
            figures = f"{median(r[0] for r in rounds):.2f} | {max(r[1] for r in rounds):.0f}"
            print(f"| {case.work} | {case.target} | {ratio} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
