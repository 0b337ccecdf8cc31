"""Are these goldens sound?"""

import os
from collections.abc import Iterable
from pathlib import Path

from goldentool.compare.inspection import Inspector
from goldentool.compare.parallel import in_batches
from goldentool.model.errors import GoldentoolError
from goldentool.model.report import Report, Result
from goldentool.model.selection import EVERYTHING, Selection
from goldentool.suite.opening import open_suite
from goldentool.suite.paths import PathLike
from goldentool.suite.suite import Suite


def validate(
    paths: PathLike | Iterable[PathLike] = (),
    select: Selection = EVERYTHING,
    *,
    since: str | None = None,
    require_since: bool = True,
    root: PathLike | None = None,
    config: PathLike | None = None,
    workers: int = 1,
) -> Report:
    """Check files and folders, or the whole root.

    Value defects that a golden already had at `since` are notes. Without `require_since`, git
    is asked only when there is a defect, and a revision that does not exist excuses nothing.
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    with open_suite(root, config, given[0] if given else None) as suite:
        if since is not None and require_since:
            suite.git.require(since)
        files = _files(suite, given)
        if select:
            files = list(dict.fromkeys(path for path, _ in suite.catalog.choose(files, select)))
        inspector = Inspector(suite, select, since)
        results: list[Result] = []
        for _, (batch, metrics) in in_batches(inspector.inspect_all, files, workers):
            results += batch
            inspector.metrics_seen |= metrics
        select.require_metrics(inspector.metrics_seen)
    failed = any(result.blocked for result in results)
    return Report(command="validate", exit_code=int(failed), results=tuple(results), base=since)


def _files(suite: Suite, given: list[Path]) -> list[str]:
    if not given:
        suite.paths.require_root()
    files = [] if given else suite.catalog.goldens
    for path in given:
        if not os.path.lexists(path):
            raise GoldentoolError(f"{path} does not exist. Check the path.")
        files += (
            suite.catalog.goldens_below(suite.paths.name(path))
            if path.is_dir()
            else [suite.paths.name(path)]
        )
    if not files:
        where = ", ".join(map(str, given or suite.paths.roots))
        raise GoldentoolError(
            f"Nothing matched: no goldens in {where}. Check the path, or set `pattern` in "
            "goldentool.toml; `goldentool init` proposes one."
        )
    return list(dict.fromkeys(files))
