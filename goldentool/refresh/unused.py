"""Which goldens nothing uses, and which only seem so."""

from collections.abc import Iterator
from dataclasses import replace

from goldentool.model.identity import Identity
from goldentool.model.report import Result
from goldentool.model.selection import Selection
from goldentool.model.words import quote
from goldentool.profiles.naming import gpu_in
from goldentool.suite.paths import file_name
from goldentool.suite.suite import Suite

_NO_TEST = "Its test is in no recipe."
_NO_JOB = "No recipe runs its test on this environment and platform."
_NO_FIRST_HALF = "It is the resumed half of a golden that nothing uses."


def unused_goldens(suite: Suite, select: Selection) -> Iterator[Result]:
    """Those that no recipe lists. One with a reason to stay has the action `left`."""
    usage, committed = suite.usage, suite.git.files(suite.git.require("HEAD"))
    for path, identity in suite.catalog.choose(suite.catalog.goldens, select):
        first_half = replace(identity, resumed=False)
        if usage.coverage(path, first_half) != "unreferenced":
            continue
        result = replace(Result.of(path, identity), coverage=usage.coverage(path, identity))
        to_stay = (
            _reason_to_stay(suite, path, identity) if path in committed else "It is not committed."
        )
        if to_stay:
            yield replace(result, action="left", reason=to_stay)
        else:
            reason = _NO_FIRST_HALF if identity.resumed else _why_unused(suite, identity)
            yield replace(result, action="updated", change="deleted", reason=reason)


def _why_unused(suite: Suite, identity: Identity) -> str:
    matrix = suite.usage.matrix
    return _NO_JOB if matrix and identity.test in matrix.by_test else _NO_TEST


def _reason_to_stay(suite: Suite, path: str, identity: Identity) -> str | None:
    usage = suite.usage
    if suite.cases.problems(path):
        return "Its config cannot be read, so it may be a release test."
    if typo := usage.typos.get(identity.test):
        return typo
    jobs = usage.matrix.by_test.get(identity.test, []) if usage.matrix else []
    on_this_gpu = [job for job in jobs if gpu_in(job.platform) == identity.gpu]
    if not all(job.active for job in on_this_gpu or jobs):
        return "Its test is quarantined."
    if recipe := usage.idle_mentions.get(file_name(identity.test)):
        return f"Its test is commented out, or named without a job, in {quote(recipe)}."
    return None
