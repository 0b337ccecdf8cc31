"""The other goldens of a test: those for its other GPUs and environments."""

from collections.abc import Collection, Iterator
from functools import cached_property

from goldentool.model.finding import Finding, finding
from goldentool.model.identity import Identity
from goldentool.model.report import Result
from goldentool.model.words import quoted
from goldentool.suite.suite import Suite


class Siblings:
    def __init__(self, suite: Suite, settled: Collection[tuple[str, str, str | None]]) -> None:
        """`settled` has the path, test and GPU of each golden that is refreshed or passes."""
        self._suite = suite
        self._settled = settled

    def findings(self, result: Result) -> Iterator[Finding]:
        names = [
            " ".join(filter(None, (identity.env, identity.platform or identity.gpu))) or path
            for path, identity in self._by_test.get(result.test, ())
            if (path, identity.test, identity.gpu) not in self._settled
            and identity.dtype == result.dtype
            and self._suite.usage.may_be_used(path, identity)
        ]
        if names and not result.resumed:
            message = f"Not refreshed: {quoted(names)}. Check whether the cause applies there too."
            yield finding("sibling-not-refreshed", message)

    @cached_property
    def _by_test(self) -> dict[str, list[tuple[str, Identity]]]:
        by_test: dict[str, list[tuple[str, Identity]]] = {}
        catalog = self._suite.catalog
        for path, identity in catalog.identities(catalog.all_goldens):
            by_test.setdefault(identity.test, []).append((path, identity))
        return by_test
