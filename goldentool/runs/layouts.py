"""How GitHub and GitLab lay out artifacts: which attempt counts, and which test it is."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from goldentool.runs.entry import Entry

_GITHUB = re.compile(
    r"logs-(?P<case>.+?)-(?P<run>\d+)-"
    r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]+)(?P<retry>-retry)?(?: \(\d+\))?",
    re.IGNORECASE,
)
_ITERATION = re.compile(r"iteration=(\d+)")
_GITLAB_SUFFIX = re.compile(r"(?P<case>.+)-(?P<env>dev|lts)-(?P<platform>.+)")


@dataclass(frozen=True)
class Location:
    """The tests that a file's folders point to."""

    tests: tuple[str, ...]
    job: tuple[str, ...]
    """The folder that holds the whole job's output."""
    case: str | None = None
    """The case that an artifact's name gives, even if the suite has no such test."""
    env: str | None = None
    retry: bool = False


def github_case(artifact: str) -> tuple[str, bool] | None:
    """The case in an artifact's name, and whether it is a retry."""
    match = _GITHUB.fullmatch(artifact)
    return (match["case"], bool(match["retry"])) if match else None


def spelling(name: str) -> str:
    return name.lower().replace("_", "-")


def latest_attempts(entries: Iterable[Entry]) -> list[Entry]:
    """Drop what a later iteration, restart or retry of the same job replaces."""
    ranked = [(entry, *_attempt(entry)) for entry in entries]
    best: dict[tuple[str, ...], tuple[object, ...]] = {}
    for _, job, rank in ranked:
        best[job] = max(best.get(job, rank), rank)
    return [entry for entry, job, rank in ranked if rank == best[job]]


class TestIndex:
    __test__ = False

    def __init__(self, tests: Collection[str]) -> None:
        self.tests = tests
        self.groups = {test.split("/")[0] for test in tests if "/" in test}
        self._by_case: dict[str, list[str]] = {}
        for test in sorted(tests):
            self._by_case.setdefault(spelling(test.rpartition("/")[2]), []).append(test)

    def locate(self, entry: Entry) -> Location:
        folders = entry.folders
        if entry.job is not None and entry.job.test in self.tests:
            return Location((entry.job.test,), folders[:1])
        # A golden's own folder is its test's. Logs and events may lie deeper.
        shallowest = len(folders) if entry.kind == "file" else max(len(entry.outer) - 2, 1)
        for end in range(len(folders), shallowest - 1, -1):
            for start in range(end):
                if (test := "/".join(folders[start:end])) in self.tests and (
                    end - start > 1
                    or start <= len(entry.outer)
                    or folders[start - 1] == "test_cases"
                ):
                    return Location((test,), folders[:end])
        for index in reversed(range(len(folders))):
            if located := self._artifact(folders, index):
                return located
        # Below a known group, an unknown path is a new test even if its name is taken elsewhere.
        wrapped = len(entry.inner) <= 2 or self.groups.isdisjoint(entry.inner[:-1])
        if wrapped and folders and (tests := self._cases(folders[-1], folders)):
            return Location(tests, folders)
        return Location((), entry.outer)

    def mirrored(self, entry: Entry) -> tuple[str, ...]:
        """The folders of a file that has no golden yet, without whatever wraps the mirror."""
        folders = entry.inner[:-1]
        if "test_cases" in folders:
            return folders[len(folders) - folders[::-1].index("test_cases") :]
        start = next((i for i, name in enumerate(folders) if name in self.groups), None)
        if start is not None:
            return folders[start:]
        above = entry.outer[-2:]
        start = next((i for i, name in enumerate(above) if name in self.groups), None)
        return folders if start is None else (*above[start:], *folders)

    def _artifact(self, folders: tuple[str, ...], index: int) -> Location | None:
        name, job = folders[index], folders[: index + 1]
        if github := github_case(name):
            return Location(self._cases(github[0], folders), job, github[0], retry=github[1])
        if folders[max(index - 2, 0) : index] != ("assets", "basic"):
            return None
        suffixed = _GITLAB_SUFFIX.fullmatch(spelling(name))
        if (tests := self._cases(name, folders)) or not suffixed:
            return Location(tests, job, name)
        case = suffixed["case"]
        return Location(self._cases(case, folders), job, case, suffixed["env"])

    def _cases(self, case: str, folders: tuple[str, ...]) -> tuple[str, ...]:
        tests = self._by_case.get(spelling(case), [])
        in_group = [test for test in tests if test.rpartition("/")[0] in folders[-8:]]
        return tuple(in_group or tests)


def _attempt(entry: Entry) -> tuple[tuple[str, ...], tuple[object, ...]]:
    """A key that the attempts of one job share, and a rank that grows with each."""
    folders = entry.folders
    for index, name in enumerate(folders):
        if iteration := _ITERATION.fullmatch(name):
            restart, rest = folders[index + 1 : index + 2], folders[index + 2 : index + 5]
            if rest[:2] == ("assets", "basic"):
                return (*folders[:index], *rest), (int(iteration[1]), _natural(restart[0]))
        if github := _GITHUB.fullmatch(name):
            # Only the file's name tells the GPU, so a retry replaces just that file.
            key = (
                *folders[:index],
                github["case"],
                github["run"],
                *folders[index + 1 :],
                entry.name,
            )
            return key, (bool(github["retry"]),)
    return (), ()


def _natural(name: str) -> tuple[object, ...]:
    pieces = re.split(r"([0-9]+)", name)
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(pieces))
