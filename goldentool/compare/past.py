"""Findings that need more than the golden itself: its siblings, and its past."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from goldentool.checks.creep import Version, creep
from goldentool.compare.old_and_new import Subject
from goldentool.formats.document import values_for
from goldentool.formats.reader import read_bytes
from goldentool.model.finding import Finding, finding
from goldentool.model.golden import Golden
from goldentool.model.identity import Identity
from goldentool.model.report import Result
from goldentool.model.words import quoted
from goldentool.suite.coverage import coverage
from goldentool.suite.history import Revision, revisions
from goldentool.suite.selected import identities
from goldentool.suite.suite import Suite

# A refresh that worsens a level by less than this share of its tolerance is not blamed for creep.
_CREEP_SHARE = 0.05


class Past:
    """The versions of each golden up to a commit. Git is asked once, and only when needed."""

    def __init__(self, suite: Suite, commit: str | None) -> None:
        self._suite = suite
        self._commit = commit
        self._logs: dict[str, dict[str, list[Revision]]] = {}

    def revisions(self, path: str) -> list[Revision]:
        suite = self._suite
        if self._commit is None:
            return []
        folder = suite.folder_of(path)
        if folder not in self._logs:
            paths = suite.at(self._commit).tree.below(folder)
            self._logs[folder] = revisions(suite.git, self._commit, folder, paths)
        return self._logs[folder].get(path, [])

    def read(self, revision: Revision, identity: Identity) -> Golden | None:
        raw, name = self._suite.git.blob(revision.blob), revision.path.rpartition("/")[2]
        return values_for(read_bytes(raw or b"", name, self._suite.config.reading), identity)

    def creep(self, subject: Subject, result: Result, new: Golden, old_path: str) -> list[Finding]:
        worsened = [
            metric.name
            for metric in result.metrics
            if metric.tolerance and _CREEP_SHARE < metric.worsening / metric.tolerance <= 1
        ]
        return list(creep(new, self._versions(subject, old_path), subject.rules(new), worsened))

    def _versions(self, subject: Subject, path: str) -> Iterator[Version]:
        for revision in self.revisions(path):
            if (golden := self.read(revision, subject.identity)) is not None:
                yield Version(revision.commit, revision.date, golden)


class Siblings:
    def __init__(self, suite: Suite, settled: Collection[tuple[str, str | None]]) -> None:
        """`settled` has the path and GPU of each golden that is refreshed, or known to pass."""
        self._suite = suite
        self._settled = settled

    def findings(self, result: Result) -> Iterator[Finding]:
        names = [
            " ".join(filter(None, (identity.env, identity.platform or identity.gpu))) or path
            for path, identity in self._by_test.get(result.test, ())
            if (path, identity.gpu) not in self._settled
            and not identity.resumed
            and identity.dtype == result.dtype
            and coverage(self._suite, path, identity) in (None, "used", "release")
        ]
        if names and not result.resumed:
            message = f"Not refreshed: {quoted(names)}. Check whether the cause applies there too."
            yield finding("sibling-not-refreshed", message)

    @cached_property
    def _by_test(self) -> dict[str, Sequence[tuple[str, Identity]]]:
        by_test: dict[str, Sequence[tuple[str, Identity]]] = {}
        for path, identity in identities(self._suite, self._suite.all_goldens):
            by_test[identity.test] = [*by_test.get(identity.test, ()), (path, identity)]
        return by_test
