"""Which test each file of a run belongs to, and which attempt at that test counts."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from goldentool.profiles.artifacts import spelling
from goldentool.profiles.profile import Profile
from goldentool.runs.entry import Entry

# How far above an artifact a folder may lie and still name the test's group.
_GROUP_DEPTH = 8


@dataclass(frozen=True)
class Location:
    """The tests that a file's folders point to."""

    tests: tuple[str, ...]
    job: tuple[str, ...]
    """The folder that holds the whole job's output."""
    case: str | None = None
    """The case that an artifact's name gives, even if the suite has no such test."""
    env: str | None = None
    gpus: tuple[str, ...] = ()


def latest_attempts(entries: Iterable[Entry], profile: Profile) -> list[Entry]:
    """Drop what a later iteration, restart or upload of the same job replaces."""
    attempts = {entry: profile.attempt(entry.folders) for entry in entries}
    best: dict[tuple[str, ...], tuple[object, ...]] = {}
    for attempt in attempts.values():
        best[attempt.job] = max(best.get(attempt.job, attempt.rank), attempt.rank)
    return [entry for entry, attempt in attempts.items() if attempt.rank == best[attempt.job]]


class FolderIndex:
    """For tests that are known by their folder."""

    def __init__(self, tests: Collection[str], profile: Profile) -> None:
        self._tests = tests
        self._profile = profile
        self._groups = {test.split("/")[0] for test in tests if "/" in test}
        self._by_case: dict[str, list[str]] = {}
        for test in sorted(tests):
            self._by_case.setdefault(spelling(test.rpartition("/")[2]), []).append(test)

    def locate(self, entry: Entry) -> Location:
        folders = entry.folders
        if entry.job is not None and entry.job.test in self._tests:
            artifact = self._in_artifact(folders[:1]) or Location((), ())
            return Location((entry.job.test,), folders[:1], None, artifact.env, artifact.gpus)
        if located := self._in_mirror(entry) or self._in_artifact(folders):
            return located
        # Below a known group, an unknown path is a new test even if its name is taken elsewhere.
        outside_groups = len(entry.inner) <= 2 or self._groups.isdisjoint(entry.inner[:-1])
        if outside_groups and folders and (tests := self._cases(folders[-1], folders)):
            return Location(tests, folders)
        return Location((), entry.outer)

    def mirrored(self, entry: Entry) -> tuple[str, ...]:
        """The folders of a file that has no golden yet, without whatever wraps the mirror."""
        folders = entry.inner[:-1]
        roots = [i for i, name in enumerate(folders) if name in self._profile.root_names]
        if roots:
            return folders[roots[-1] + 1 :]
        if (start := self._first_group(folders)) is not None:
            return folders[start:]
        above = entry.outer[-2:]
        start = self._first_group(above)
        return folders if start is None else (*above[start:], *folders)

    def _first_group(self, folders: tuple[str, ...]) -> int | None:
        return next((index for index, name in enumerate(folders) if name in self._groups), None)

    def _in_mirror(self, entry: Entry) -> Location | None:
        """Some folders in a row spell a test's id."""
        folders = entry.folders
        # A golden's own folder is its test's. Logs and events may lie deeper.
        shallowest = len(folders) if entry.kind == "file" else max(len(entry.outer) - 2, 1)
        for end in range(len(folders), shallowest - 1, -1):
            for start in range(end):
                test = "/".join(folders[start:end])
                if test not in self._tests:
                    continue
                # An id of one word could be chance, unless it stands where a mirror would begin.
                begins_mirror = (
                    start <= len(entry.outer) or folders[start - 1] in self._profile.root_names
                )
                if "/" in test or begins_mirror:
                    return Location((test,), folders[:end])
        return None

    def _in_artifact(self, folders: tuple[str, ...]) -> Location | None:
        for end in range(len(folders), 0, -1):
            locations = [
                Location(
                    self._cases(read.case, folders), folders[:end], read.case, read.env, read.gpus
                )
                for read in self._profile.artifact_folder(folders[:end])
            ]
            if locations:
                return next((place for place in locations if place.tests), locations[-1])
        return None

    def _cases(self, case: str, folders: tuple[str, ...]) -> tuple[str, ...]:
        tests = self._by_case.get(spelling(case), [])
        in_group = [test for test in tests if test.rpartition("/")[0] in folders[-_GROUP_DEPTH:]]
        return tuple(in_group or tests)
