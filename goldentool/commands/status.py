"""The whole suite: what is there, how old it is, and what CI lacks."""

from dataclasses import replace

from goldentool.commands.validate import Inspector
from goldentool.compare.past import Past
from goldentool.model.finding import finding
from goldentool.model.report import Report, Result
from goldentool.model.selection import EVERYTHING, Selection
from goldentool.suite.coverage import coverage, missing
from goldentool.suite.selected import choose
from goldentool.suite.suite import PathLike, Suite, open_suite


def status(
    select: Selection = EVERYTHING, *, root: PathLike | None = None, config: PathLike | None = None
) -> Report:
    """List each golden with its age, its defects and its place in the test matrix."""
    with open_suite(root, config) as suite:
        present, absent = suite.goldens_below(suite.root), set(missing(suite))
        chosen = choose(suite, sorted({*present, *absent}), select)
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
                gpu=identity.gpu,
                coverage=coverage(suite, path, identity),
                last_changed=next((revision.date for revision in past.revisions(path)), None),
            )
            results.append(result)
        select.require_metrics(inspector.metrics_seen)
        if suite.matrix is None:
            notices.append("There is no test matrix here, so nothing tells which goldens CI uses.")
    return Report(command="status", results=tuple(results), notices=tuple(notices))


def _past(suite: Suite) -> tuple[Past, list[str]]:
    git = suite.repository
    if git is not None and git.is_shallow():
        notice = "This clone is shallow, so ages are unknown. Run `git fetch --unshallow`."
        return Past(suite, None), [notice]
    return Past(suite, git.resolve("HEAD") if git else None), []
