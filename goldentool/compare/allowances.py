"""The overrides that the commits of a change record in their trailers."""

from dataclasses import replace
from functools import cached_property

from goldentool.compare.old_and_new import Subject
from goldentool.model.finding import UNALLOWABLE_CODES, Finding, Trait, codes_with, finding
from goldentool.model.golden import Golden
from goldentool.model.report import Result
from goldentool.model.words import printable
from goldentool.suite.suite import Suite
from goldentool.suite.trailers import Allowance, allowances


class Allowances:
    def __init__(self, suite: Suite, base: str, head: str) -> None:
        self._suite = suite
        self._span = f"{base}..{head}"

    def apply(self, subject: Subject, result: Result, golden: Golden | None) -> Result:
        if golden is None or not self._recorded:
            return result
        findings = [
            replace(item, allowed=self._reason(subject, result, item, golden))
            if item.blocks and item.code not in UNALLOWABLE_CODES
            else item
            for item in result.findings
        ]
        # Git cannot show these again, but a reviewer should know that they were overridden.
        for code in sorted(codes_with(Trait.UNSEEN_IN_GIT)):
            item = finding(code, "The update met this in its runs.", severity="warning")
            if reason := self._reason(subject, result, item, golden):
                findings.append(replace(item, allowed=reason))
        return replace(result, findings=()).with_findings(*findings)

    @cached_property
    def _recorded(self) -> list[tuple[str, Allowance]]:
        log = self._suite.git.run("log", "-z", "--no-show-signature", "--format=%H%n%B", self._span)
        commits = (record.split("\n", 1) for record in log.split("\0") if "\n" in record)
        return [(commit, found) for commit, message in commits for found in allowances(message)]

    def _reason(self, subject: Subject, result: Result, item: Finding, now: Golden) -> str | None:
        """An override covers the values that its commit had, not what came after."""
        paths = {printable(path): path for path in (result.golden, result.renamed_from) if path}
        for commit, allowance in self._recorded:
            if allowance.code != item.code or allowance.path not in paths:
                continue
            then = subject.values(self._suite.at(commit).tree.document(paths[allowance.path]))
            if then is not None:
                moved = then.differing(now)
                if item.metric not in moved and (item.metric or not moved):
                    return allowance.reason
        return None
