"""The public Python API. Import these names from `goldentool` itself."""

from pathlib import Path

from goldentool.forges.address import ForgeOptions
from goldentool.model.errors import GoldentoolError
from goldentool.model.report import Report, Result
from goldentool.render import json, markdown, text
from goldentool.suite.selectors import EVERYTHING, Selection
from goldentool.suite.suite import PathLike
from goldentool.workflows.comment import Commented, keep_comment
from goldentool.workflows.diff import diff
from goldentool.workflows.extract import extract
from goldentool.workflows.gathering import USUAL, RunOptions, Runs, run_names
from goldentool.workflows.history import history
from goldentool.workflows.init import init
from goldentool.workflows.noise import noise
from goldentool.workflows.progress import Progress, silent
from goldentool.workflows.publishing import Publisher, RequestOptions
from goldentool.workflows.review import review
from goldentool.workflows.status import status
from goldentool.workflows.update import Chooser, UpdateOptions
from goldentool.workflows.update import update as commit_update
from goldentool.workflows.validate import validate

__all__ = [
    "ForgeOptions",
    "GoldentoolError",
    "Report",
    "RequestOptions",
    "Result",
    "RunOptions",
    "Selection",
    "UpdateOptions",
    "assert_matches",
    "comment",
    "diff",
    "extract",
    "history",
    "init",
    "load_report",
    "noise",
    "review",
    "status",
    "to_json",
    "to_markdown",
    "to_text",
    "update",
    "validate",
]


def update(
    runs: Runs,
    select: Selection = EVERYTHING,
    how: UpdateOptions | None = None,
    *,
    request: RequestOptions | None = None,
    options: RunOptions = USUAL,
    root: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = silent,
    choose: Chooser | None = None,
) -> Report:
    """Commit the runs' values. With `request`, also push them and open an MR or PR."""
    names, how = run_names(runs), how or UpdateOptions()

    def commit(how: UpdateOptions, pushed: str | None) -> Report:
        return commit_update(
            names,
            select,
            how,
            options=options,
            root=root,
            config=config,
            progress=progress,
            choose=choose,
            pushed=pushed,
        )

    if request is None:
        return commit(how, None)
    publisher = Publisher(request, options, markdown.render, root, config)
    return publisher.publish(names, select, how, commit)


def comment(
    report: Report,
    *,
    name: str | None = None,
    request: int | None = None,
    forge: ForgeOptions | None = None,
    dry_run: bool = False,
) -> Commented:
    """Keep one comment for each `name` on the request. The default name is the report's command."""
    name, forge = name or report.command, forge or ForgeOptions()
    return keep_comment(report, markdown.render, name, request, forge, dry_run)


def assert_matches(golden: PathLike, run: PathLike, *, config: PathLike | None = None) -> Report:
    """For pytest: fail with the diagnosis unless CI would accept the run."""
    __tracebackhide__ = True
    report = diff(run, options=RunOptions(golden=golden), config=config)
    if not report.ok:
        raise AssertionError("\n" + to_text(report))
    return report


def load_report(path: PathLike) -> Report:
    return json.load_report(Path(path))


def to_json(report: Report) -> str:
    return json.render(report)


def to_markdown(report: Report) -> str:
    return markdown.render(report)


def to_text(report: Report) -> str:
    return str(text.render(report, text.View()))
