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
RELEASE = "12f7ee3"
_TIMES = "times the time of a tenth"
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
    baseline: Command
    unit: str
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


def released(scratch: Path) -> Command:
    """A prefix that makes a command run release 0.1.0, with today's dependencies."""
    folder = scratch / "release"
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
    folder.mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    compileall.compile_dir(folder / "goldentool", quiet=1)
    return ["env", f"PYTHONPATH={folder}"]


def cases(scratch: Path, tree: bench_data.Tree) -> Iterator[Case]:
    release = released(scratch)

    def against_release(work: str, target: str, command: Command, slow: bool = False) -> Case:
        return Case(work, target, ["env", *command], [*release, *command], "of 0.1.0's time", slow)

    goldens = sorted(tree.root.rglob("golden_values*.json"))
    stepped = [path for path in goldens if b'"start_step"' in path.read_bytes()]
    ordinary = sorted(stepped, key=lambda path: path.stat().st_size)[len(stepped) // 2]
    copy = shutil.copytree(tree.root, scratch / "copy")
    validate: Command = ["goldentool", "validate"]
    review: Command = ["goldentool", "review", f"{tree.refresh}^", tree.refresh]
    yield against_release("`validate`, whole tree", "0.8", validate)
    yield against_release("`diff` against a copy", "0.8", ["goldentool", "diff", copy])
    yield against_release("`review` of 308 files", "0.8", review)
    yield against_release("`status`", "0.8", ["goldentool", "status"])
    yield against_release("The hook on one file", "0.7", ["goldentool-validate", ordinary])
    yield against_release("`history`, whole suite", "none", ["goldentool", "history"], slow=True)
    yield from _tenfold_work(scratch)

    large, copies = bench_data.tenfold(tree.root, scratch)
    work, target = "ten trees", "11, 500 MB"
    yield Case(f"`validate`, {work}", target, [*validate, "--root", large], validate, _TIMES, True)
    diffs: list[Command] = [
        ["goldentool", "diff", copies, "--root", large],
        ["goldentool", "diff", copy],
    ]
    yield Case(f"`diff`, {work}", target, diffs[0], diffs[1], _TIMES, slow=True)

    events = bench_data.million_scalars(scratch)
    reader: Command = [sys.executable, "-c", THEIR_READER, events]
    extract: Command = ["goldentool", "extract", events]
    yield Case("1 million scalars", "0.2", extract, reader, "of tensorboard's time", slow=True)
    log = bench_data.gigabyte_log(scratch)
    yield against_release("A 1 GB log", "0.33, 200 MB", ["goldentool", "extract", log], slow=True)


def _tenfold_work(scratch: Path) -> Iterator[Case]:
    def on(folder: Path, command: str) -> Command:
        runs = sorted(folder.glob("run*"))
        return ["goldentool", command, *runs, "--root", folder / "test_cases"]

    for work, command, target, (fewer, more) in (
        ("2,500 metrics in one file", "diff", "11", bench_data.many_metrics(scratch)),
        ("200 repeats", "diff", "11", repeats := bench_data.many_repeats(scratch)),
        ("200 repeats", "noise", "11", repeats),
        ("50 runs of 300 tests", "timeline", "11, 500 MB", bench_data.many_days(scratch)),
    ):
        name = f"`{command}`, {work}"
        yield Case(name, target, on(more, command), on(fewer, command), _TIMES, slow=True)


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
                (*timed(case.ours, tree.top), timed(case.baseline, tree.top)[0])
                for _ in range(3 if case.slow else 11)
            ]
            ratios = [seconds / theirs for seconds, _, theirs in rounds]
            ratio = f"{median(ratios):.2g} {case.unit}"
            figures = f"{median(r[0] for r in rounds):.2f} | {max(r[1] for r in rounds):.0f}"
            print(f"| {case.work} | {case.target} | {ratio} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
