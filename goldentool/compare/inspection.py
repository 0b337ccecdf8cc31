"""What is wrong with one golden by itself."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from goldentool.checks import defects, guard
from goldentool.formats.document import Document, values_for
from goldentool.formats.reader import located
from goldentool.model.finding import NO_GOLDEN_CODES, Finding
from goldentool.model.identity import Identity
from goldentool.model.report import Result, Status
from goldentool.model.selection import Selection
from goldentool.suite.catalog import parts_of
from goldentool.suite.suite import Suite


class Inspector:
    def __init__(self, suite: Suite, select: Selection, since: str | None = None) -> None:
        self.metrics_seen: set[str] = set()
        self._suite = suite
        self._select = select
        self._since = since

    def inspect_all(self, paths: Iterable[str]) -> tuple[list[Result], set[str]]:
        return list(map(self.inspect, paths)), self.metrics_seen

    def inspect(self, path: str) -> Result:
        suite, identity = self._suite, self._suite.paths.identify(path)
        document = suite.tree.document(path) or Document(None)
        found = self._defects(suite, path, identity, document)
        if any(item.code not in NO_GOLDEN_CODES for item in found) and self._past is not None:
            found = self._excused(self._past, path, identity, document)
        found = [f for f in found if f.metric is None or self._select.accepts_metric(f.metric)]
        found = [*located(document, found, path), *suite.cases.problems(path)]
        status: Status = "fail" if any(item.blocks for item in found) else "pass"
        if document.golden is None:
            return Result.of(path, identity, "error").with_findings(*found)
        result = replace(Result.of(path, identity, status), format=document.golden.format)
        return result.with_findings(*found) if found else result

    @cached_property
    def _uses_precision_marker(self) -> bool:
        files = map(self._suite.tree.raw, self._suite.catalog.goldens)
        return any(b'"value_precision"' in (raw or b"") for raw in files)

    @cached_property
    def _past(self) -> Suite | None:
        git = self._suite.repository
        commit = git.resolve(self._since) if git and self._since else None
        return self._suite.at(commit) if commit else None

    @cached_property
    def _old_names(self) -> dict[str | None, str | None]:
        changes = self._suite.git.changes(self._since or "HEAD", None)
        return {change.path: change.old_path for change in changes}

    def _excused(self, past: Suite, path: str, identity: Identity, new: Document) -> list[Finding]:
        old_path, old = path, past.tree.document(path)
        if old is None:
            old_path = self._old_names.get(path) or path
            old = past.tree.document(old_path)
        found = self._defects(self._suite, path, identity, new, old)
        # `non_finite` has weighed its own findings step by step.
        before = self._defects(past, old_path, identity, old) if old else []
        excusable = [f for f in before if f.code != "non-finite"]
        return defects.excuse_inherited(found, excusable)

    def _defects(
        self, suite: Suite, path: str, file: Identity, new: Document, old: Document | None = None
    ) -> list[Finding]:
        found = [*new.defects, *new.quirks]
        for identity in parts_of(file, new):
            if (golden := values_for(new, identity)) is None:
                continue
            rules = suite.cases.rulebook(path, identity, golden)
            self.metrics_seen.update(rules.names)
            found += guard.soundness(golden, rules, values_for(old, identity))
            rounded = defects.lacking_full_precision(golden, rules)
            if rounded and self._uses_precision_marker:
                found.append(defects.legacy_precision(rounded))
        return found
