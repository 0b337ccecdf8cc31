"""Everything that `diff` has to say about one golden, from all the runs that it got."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from goldentool.checks import guard
from goldentool.checks.diagnosis import diagnose
from goldentool.compare.known_issues import known_issue_findings
from goldentool.compare.old_and_new import Subject, compare, goldens_own_defects
from goldentool.compare.parts import ambiguous_part, parts_in_run
from goldentool.compare.resumed_half import with_first_half
from goldentool.compare.stale_run import Staleness
from goldentool.formats.document import Document
from goldentool.model.finding import finding
from goldentool.model.identity import Identity
from goldentool.model.report import Repeat, Result
from goldentool.model.rule import CaseConfig
from goldentool.model.selection import Selection
from goldentool.runs.entry import Output
from goldentool.runs.loading import Loaded, load, read_entry
from goldentool.runs.match import Match
from goldentool.suite.suite import Suite

_BADNESS = {"pass": 0, "skipped": 0, "new": 0, "fail": 1, "error": 2}


@dataclass(frozen=True)
class Attempt:
    """One run of the test."""

    document: Document
    result: Result


@dataclass(frozen=True)
class Case:
    subject: Subject
    old: Document | None
    attempts: list[Attempt]
    result: Result


@dataclass(frozen=True)
class Batch:
    """What a worker process hands back."""

    results: list[Result]
    metrics_seen: set[str]
    notices: list[str]


class Assessor:
    def __init__(
        self,
        suite: Suite,
        select: Selection,
        *,
        with_curves: bool = False,
        branch_tip: str | None = None,
    ) -> None:
        self.staleness = Staleness(suite, branch_tip)
        self.metrics_seen: set[str] = set()
        self._suite = suite
        self._select = select
        self._with_curves = with_curves

    def batch(self, matches: Iterable[Match]) -> Batch:
        results = [case.result for match in matches for case in self.cases(match)]
        return Batch(results, self.metrics_seen, self.staleness.notices)

    def absorb(self, batch: Batch) -> list[Result]:
        self.metrics_seen |= batch.metrics_seen
        self.staleness.notices = list(dict.fromkeys([*self.staleness.notices, *batch.notices]))
        return batch.results

    def cases(self, match: Match) -> Iterator[Case]:
        """One case, or for a file that serves several tests or GPUs, one for each."""
        suite = self._suite
        subject = Subject(suite, match.path, match.identity, self._select, self._with_curves)
        if match.problem:
            output, died = match.outputs[0], ""
            if output.entries[0].kind == "log":
                cause = load(output, None, CaseConfig(), suite.config.reading).cause
                died = f" The log reports {cause}" if cause else ""
            yield _unmatched(subject, output, match.problem + died, match.is_new)
            return
        old = suite.tree.document(match.path)
        like, config = old.golden if old else None, suite.cases.config(match.path)
        by_part: dict[Identity, list[tuple[Output, Loaded]]] = {}
        for output in match.outputs:
            loaded = load(output, like, config, suite.config.reading)
            if not (targets := parts_in_run(subject, old, output, loaded.document)):
                problem = ambiguous_part(subject, old, output)
                yield _unmatched(subject, output, problem, is_new=False)
            for identity in targets:
                by_part.setdefault(identity, []).append((output, loaded))
        for identity, runs in by_part.items():
            own = replace(subject, identity=identity)
            if self._select.may_accept(identity):
                yield self._case(own, old, [self._attempt(own, old, *run) for run in runs])

    def _attempt(self, subject: Subject, old: Document | None, out: Output, run: Loaded) -> Attempt:
        result = compare(subject, old, run.document, out.label).with_findings(*run.notes)
        result = replace(result, run=out.label, source=out.entries[0].source)
        if run.cause and result.has("truncated"):
            died = f" The log says that it died of {run.cause}"
            findings = [
                replace(item, message=item.message + died) if item.code == "truncated" else item
                for item in result.findings
            ]
            result = replace(result, findings=tuple(findings))
        for document in (old, run.document):
            if self._select.metric and (golden := subject.values(document)) is not None:
                self.metrics_seen.update(subject.rules(golden).names)
        if out.first_half is not None and run.document.golden is not None:
            first = read_entry(out.first_half, self._suite.config.reading)
            result = with_first_half(
                subject, result, first, run.document.golden, out.first_half.label
            )
        return Attempt(run.document, result)

    def _case(self, subject: Subject, old: Document | None, attempts: list[Attempt]) -> Case:
        results = [attempt.result for attempt in attempts]
        result = max(results, key=_badness)
        if len(attempts) > 1:
            result = _with_repeats(subject, result, attempts)
        if old is not None:
            result = result.with_findings(*goldens_own_defects(subject, old, result))
        result = result.with_findings(
            *self.staleness.findings(results),
            *known_issue_findings(self._suite.config, subject.identity, results),
        )
        return Case(subject, old, attempts, replace(result, diagnosis=diagnose(result)))


def _badness(result: Result) -> tuple[int, bool, float]:
    failing = [m for m in result.metrics if m.fails_test] or result.metrics
    deviation = max((metric.max_deviation or 0.0 for metric in failing), default=0.0)
    return _BADNESS[result.status], result.blocked, deviation


def _unmatched(subject: Subject, output: Output, problem: str, is_new: bool) -> Case:
    entry = output.entries[0]
    is_new = is_new and not entry.problem
    result = Result.of(subject.path, subject.identity, "new" if is_new else "error")
    found = finding("unreadable", entry.problem) if entry.problem else finding("unmatched", problem)
    result = replace(result, run=output.label, source=entry.source)
    result = result.with_findings(replace(found, file=output.label))
    return Case(subject, None, [], replace(result, diagnosis=diagnose(result)))


def _with_repeats(subject: Subject, worst: Result, attempts: list[Attempt]) -> Result:
    results = [attempt.result for attempt in attempts]
    found = [item for result in results for item in result.findings if item.file and item.blocks]
    passing = [result.run or "" for result in results if result.status == "pass"]
    if passing and worst.status in ("fail", "error"):
        message = f"{len(passing)} of {len(results)} repeats pass against the same golden."
        found.append(finding("intermittent", message))
    runs = {
        _repeat_name(attempt.result, results): golden
        for attempt in attempts
        if (golden := subject.values(attempt.document)) is not None and not golden.is_empty
    }
    if runs and worst.status != "skipped":
        rules = subject.rules(next(iter(runs.values())))
        found += guard.disagreement(runs, rules, subject.select.accepts_metric)
    repeats = tuple(Repeat(_repeat_name(result, results), result.status) for result in results)
    return replace(worst, repeats=repeats).with_findings(*found)


def _repeat_name(result: Result, results: list[Result]) -> str:
    """The run as the user named it, where that tells the repeats apart."""
    names = {other.source.run for other in results if other.source}
    return result.source.run if result.source and len(names) == len(results) else result.run or ""
