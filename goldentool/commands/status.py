"""The whole suite: what is there, how old it is, and what CI lacks."""

from dataclasses import replace

from goldentool.compare.inspection import Inspector
from goldentool.compare.past import Past
from goldentool.model.finding import finding
from goldentool.model.report import Report, Result
from goldentool.model.selection import EVERYTHING, Selection
from goldentool.suite.opening import open_suite
from goldentool.suite.paths import PathLike
from goldentool.suite.suite import Suite


def status(
    select: Selection = EVERYTHING, *, root: PathLike | None = None, config: PathLike | None = None
) -> Report:
    """List each golden with its age, its defects and its place in the test matrix."""
    with open_suite(root, config) as suite:
        suite.paths.require_root()
        present, absent = suite.catalog.goldens, set(suite.usage.missing())
        chosen = suite.catalog.choose(sorted({*present, *absent}), select)
        inspector, (past, notices) = Inspector(suite, select), _past(suite)
        results = []
        for path, identity in chosen:
            if path in absent:
                message = "CI runs this test, but the golden does not exist. Record a run of it."
                found = (finding("golden-missing", message),)
                result = replace(Result.of(path, identity, "new"), findings=found)
                results.append(replace(result, coverage="missing"))
                continue
            result = replace(
                inspector.inspect(path),
                test=identity.test,
                gpu=identity.gpu,
                coverage=suite.usage.coverage(path, identity),
                last_changed=next((revision.date for revision in past.revisions(path)), None),
            )
            results.append(result)
        select.require_metrics(inspector.metrics_seen)
        if suite.usage.matrix is None:
            notices.append("There is no test matrix here, so nothing tells which goldens CI uses.")
    return Report(command="status", results=tuple(results), notices=tuple(notices))


def _past(suite: Suite) -> tuple[Past, list[str]]:
    git = suite.repository
    if git is not None and git.is_shallow():
        notice = "This clone is shallow, so ages are unknown. Run `git fetch --unshallow`."
        return Past(suite, None), [notice]
    return Past(suite, git.resolve("HEAD") if git else None), []
