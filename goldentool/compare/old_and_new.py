"""One golden against its successor: the core that `diff`, `update` and `review` share."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from goldentool.checks import guard
from goldentool.checks.defects import defects
from goldentool.checks.verdict import comparable, judge
from goldentool.formats.document import Document, values_for
from goldentool.formats.reader import located
from goldentool.model.errors import suggestion
from goldentool.model.finding import Finding, finding
from goldentool.model.golden import Golden
from goldentool.model.identity import Identity
from goldentool.model.report import Result
from goldentool.model.selection import Selection
from goldentool.model.words import quote, quoted
from goldentool.profiles.rulebook import Rulebook
from goldentool.suite.suite import Suite


@dataclass(frozen=True)
class Subject:
    """A golden in its suite, and how to look at it."""

    suite: Suite
    path: str
    identity: Identity
    select: Selection
    with_curves: bool = False

    def values(self, document: Document | None) -> Golden | None:
        return values_for(document, self.identity)

    def rules(self, golden: Golden) -> Rulebook:
        return self.suite.cases.rulebook(self.path, self.identity, golden)


def compare(
    subject: Subject,
    old: Document | None,
    new: Document,
    label: str,
    old_rules: Rulebook | None = None,
) -> Result:
    """CI's verdict on `new` as a run, and what speaks against making it the golden.

    Findings about `new` carry `label` as their file. `old_rules` tell which defects the old
    golden had under the config of its day.
    """
    before, after = subject.values(old), subject.values(new)
    result = Result.of(subject.path, subject.identity, "error")
    found = [*subject.suite.cases.problems(subject.path), *located(new, new.defects, label)]
    if after is None:
        return result.with_findings(*found)
    result = replace(result, format=after.format)
    if before is None:
        usable = old is None or old.golden is not None
        found += located(new, _first_soundness(subject, after), label)
        found += _unexpected(subject) if old is None else ()
        return replace(result, status="new" if usable else "error").with_findings(*found)
    if not comparable(before, after):
        message = (
            f"The golden has the {before.format} format, but this has the {after.format} format. "
            "Check that it belongs to this test."
        )
        return result.with_findings(*found, replace(finding("schema", message), file=label))

    rules = subject.rules(before)
    verdict = judge(before, after, rules, with_curves=subject.with_curves)
    chosen = tuple(m for m in verdict.metrics if subject.select.accepts_metric(m.name))
    if hidden := [m.name for m in verdict.failures if not subject.select.accepts_metric(m.name)]:
        message = f"CI also fails on {quoted(hidden)}, which --metric leaves out."
        found.append(finding("not-selected", message))
    verdict = replace(verdict, metrics=chosen)
    moves = guard.refresh_findings(verdict)
    flaws = guard.soundness(after, subject.rules(after), before, old_rules or rules)
    if any(item.code == "truncated" for item in moves):  # That says it better.
        flaws = [f for f in flaws if (f.code, f.severity) != ("config-mismatch", "warning")]
    found += [*located(new, flaws, label), *moves]
    return replace(result, status=verdict.status, metrics=chosen).with_findings(*found)


def goldens_own_defects(subject: Subject, old: Document, result: Result) -> list[Finding]:
    """What is wrong with the golden itself, and would be cured by taking the run."""
    if old.golden is None:
        return located(old, old.defects, subject.path)
    found = [replace(quirk, severity="warning") for quirk in old.quirks]
    golden = subject.values(old)
    if golden is not None and (result.status == "fail" or golden.legacy):
        shared = {item.message for item in result.findings}
        for item in defects(golden, subject.rules(golden)):
            if item.code in ("empty", "legacy-format"):
                found.append(item)
            elif item.blocks and item.message not in shared:
                found.append(item.as_inherited())
    return located(old, found, subject.path)


def _unexpected(subject: Subject) -> Iterator[Finding]:
    """A new golden that is more likely an old one under a wrong name."""
    suite, identity = subject.suite, subject.identity
    if identity.resumed or not suite.catalog.case_config_files:
        return
    if not suite.cases.config(subject.path).present:
        hint = suggestion(identity.test, suite.catalog.test_folders.keys() - {identity.test})
        message = f"The suite has no test {quote(identity.test)} with a config. {hint}"
        yield finding("unexpected-golden", message)
    elif identity.platform and identity.platform not in suite.catalog.platforms.get(
        identity.gpu, {identity.platform}
    ):
        hint = suggestion(identity.platform, suite.catalog.platforms[identity.gpu])
        message = f"No other golden has the platform {quote(identity.platform)}. {hint}"
        yield finding("unexpected-golden", message)


def _first_soundness(subject: Subject, golden: Golden) -> list[Finding]:
    rules = subject.rules(golden)
    if subject.identity.resumed:  # It has only placeholders before the checkpoint.
        golden = guard.second_half(golden, rules.config.last_step)
    found = guard.soundness(golden, rules)
    return [f for f in found if not (subject.identity.resumed and f.code == "header-mismatch")]
