"""What did this change do to the goldens?"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from goldentool.checks.fleet import fleet_shifts
from goldentool.compare.allowances import Allowances
from goldentool.compare.config_changes import config_changes
from goldentool.compare.old_and_new import Subject, compare
from goldentool.compare.past import Past
from goldentool.compare.siblings import Siblings
from goldentool.formats.document import Document
from goldentool.formats.reader import located
from goldentool.formats.writer import same_content
from goldentool.model.finding import finding
from goldentool.model.identity import Identity
from goldentool.model.progress import Progress, silent
from goldentool.model.report import Change, Report, Result
from goldentool.model.selection import EVERYTHING, Selection
from goldentool.suite.catalog import parts_of
from goldentool.suite.suite import Suite

Pair = tuple[str | None, str | None]
"""A golden's path before and after."""


def review_change(
    suite: Suite,
    base: str,
    head: str | None,
    select: Selection = EVERYTHING,
    with_curves: bool = False,
    progress: Progress = silent,
) -> Report:
    """Run the guard over what `head`, or the working tree, changed since it left `base`."""
    git = suite.git
    tip = git.require(head or "HEAD")
    fork = git.merge_base(git.require(base), tip)
    before, after = suite.at(fork), suite.at(tip) if head else suite
    if not (before.paths.roots or before.catalog.all_goldens or after.catalog.all_goldens):
        after.paths.require_root()
    pairs = _pairs(before, after, fork, tip if head else None)
    if select:
        catalogs = (before.catalog, after.catalog)
        select.require_matches([i for c in catalogs for _, i in c.identities(c.all_goldens)])
    reviewer = _Reviewer(
        before, after, select, with_curves, Past(suite, fork), Allowances(suite, fork, tip)
    )
    results: list[Result] = []
    for done, pair in enumerate(pairs, 1):
        results += reviewer.results(*pair)
        progress("Reviewing", done, len(pairs))
    if reviewer.metrics_seen:
        select.require_metrics(reviewer.metrics_seen)
    results = _with_siblings(after, results, pairs)
    return Report(
        command="review",
        exit_code=int(any(result.blocked for result in results)),
        results=tuple(sorted(results, key=Result.rank)),
        shifts=fleet_shifts(results),
        base=fork,
        head=tip if head else None,
    )


@dataclass(frozen=True)
class _Reviewer:
    before: Suite
    after: Suite
    select: Selection
    with_curves: bool
    past: Past
    allowances: Allowances
    metrics_seen: set[str] = field(default_factory=set)

    def results(self, old_path: str | None, path: str | None) -> Iterator[Result]:
        name = path or old_path or ""
        file = (self.after if path else self.before).paths.identify(name)
        if not (self.select.may_accept(file) or self.after.catalog.has_parts(name)):
            return
        old = self.before.tree.document(old_path) if old_path else None
        new = self.after.tree.document(path) if path else None
        parts = parts_of(file, old, new) if new is None or new.golden else [file]
        results = []
        for identity in filter(self.select.accepts, parts):
            subject = Subject(self.after, name, identity, self.select, self.with_curves)
            if new is None or (new.golden is not None and subject.values(new) is None):
                results.append(self._deleted(name, identity))
            else:
                results.append(self._changed(subject, old_path, old, new))
        # The GPUs that a baseline's change leaves alone are no part of it.
        yield from [result for result in results if result.change != "layout"] or results[:1]

    def _deleted(self, path: str, identity: Identity) -> Result:
        config = self.after.cases.config(path)
        if config.present and not config.skipped and self.after.usage.may_be_used(path, identity):
            message = (
                "The golden is deleted, but its test remains. Check that CI no longer runs it."
            )
            found = finding("golden-deleted", message)
        else:
            found = finding("golden-deleted", "The golden is deleted.", severity="note")
        return replace(Result.of(path, identity, "skipped"), change="deleted", findings=(found,))

    def _changed(
        self, subject: Subject, old_path: str | None, old: Document | None, new: Document
    ) -> Result:
        path, before, after = subject.path, subject.values(old), subject.values(new)
        old_rules = (
            self.before.cases.rulebook(old_path, subject.identity, before)
            if old_path and before
            else None
        )
        result = compare(subject, old, new, path, old_rules)
        found = located(new, new.quirks, path)
        if after is not None and old_path is not None:
            found += self.past.creep(subject, result, after, old_path)
        self.metrics_seen.update(
            name for s in (before, after) if s for name in subject.rules(s).names
        )
        result = replace(
            result.with_findings(*found),
            change=_kind(subject, result, old, new, renamed=old_path != path),
            renamed_from=old_path if old_path != path else None,
            config_changes=config_changes(
                self.before.cases.config(old_path or path), self.after.cases.config(path)
            ),
        )
        return self.allowances.apply(subject, result, after)


def _kind(
    subject: Subject, result: Result, old: Document | None, new: Document, *, renamed: bool
) -> Change:
    before, after = subject.values(old), subject.values(new)
    if old is None or result.status == "new":
        return "added"
    if before is None or after is None:
        return "values"
    moved = before.differing(after)
    if not moved and (not after.requests or same_content(old, new)):
        return "renamed" if renamed else "layout"
    rules = subject.rules(before)
    same_outputs = not any(m.differs for m in result.metrics if m.name not in before.metrics)
    only_timing = all(name in after.metrics and rules[name].is_timing for name in moved)
    return "timing" if moved and only_timing and same_outputs else "values"


def _pairs(before: Suite, after: Suite, fork: str, tip: str | None) -> list[Pair]:
    old_goldens, new_goldens = set(before.catalog.all_goldens), set(after.catalog.all_goldens)
    pairs: list[Pair] = []
    for change in after.git.changes(fork, tip):
        old = change.old_path if change.old_path in old_goldens else None
        new = change.path if change.path in new_goldens else None
        if old or new:
            pairs.append((old, new))

    # Git sees no rename when the values change too, yet the guard must hold there as well.
    def key(suite: Suite, path: str) -> tuple[object, ...]:
        i = suite.paths.identify(path)
        return i.test.rpartition("/")[2], i.gpu, i.env, i.dtype, i.resumed

    deleted = {key(before, old): old for old, new in pairs if old and not new}
    moved = {new: deleted.pop(key(after, new), None) for old, new in pairs if new and not old}
    gone = set(moved.values())
    return [(old or moved.get(new or ""), new) for old, new in pairs if new or old not in gone]


def _with_siblings(suite: Suite, results: list[Result], pairs: list[Pair]) -> list[Result]:
    touched = {new for _, new in pairs if new} - {result.golden for result in results}
    settled = {(result.golden, result.test, result.gpu) for result in results}
    settled |= {(path, i.test, i.gpu) for path, i in suite.catalog.identities(touched)}
    siblings = Siblings(suite, settled)
    return [
        result.with_findings(*siblings.findings(result)) if result.change == "values" else result
        for result in results
    ]
