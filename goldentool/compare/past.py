"""A golden's earlier versions, and the findings that need them."""

from collections.abc import Iterator

from goldentool.checks.creep import Version, creep
from goldentool.compare.old_and_new import Subject
from goldentool.formats.document import values_for
from goldentool.formats.reader import read_bytes
from goldentool.model.finding import Finding
from goldentool.model.golden import Golden
from goldentool.model.identity import Identity
from goldentool.model.report import Result
from goldentool.suite.history import Revision, revisions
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
        folder = suite.paths.search_folder(path)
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
