"""Make a run the new truth, as a commit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from goldentool.compare.against_runs import Assessor
from goldentool.compare.next_command import Invocation
from goldentool.compare.past import Past
from goldentool.compare.run_files import USUAL, RunOptions, Runs, gather, run_names
from goldentool.compare.run_report import all_cases, run_report
from goldentool.compare.siblings import Siblings
from goldentool.formats.document import Document
from goldentool.model.progress import Progress, silent
from goldentool.model.report import Commit, Report, Result
from goldentool.model.selection import EVERYTHING, Selection
from goldentool.refresh.destination import Destination
from goldentool.refresh.message import commit_message
from goldentool.refresh.options import UpdateOptions
from goldentool.refresh.plan import Edit, Planner
from goldentool.suite import committer, preflight
from goldentool.suite.committer import Changeset
from goldentool.suite.opening import open_suite
from goldentool.suite.paths import PathLike
from goldentool.suite.suite import Suite

Chooser = Callable[[list[Edit], Planner], list[Edit]]
"""Given the edits, returns those to make."""


def update(
    runs: Runs,
    select: Selection = EVERYTHING,
    how: UpdateOptions | None = None,
    *,
    options: RunOptions = USUAL,
    root: PathLike | None = None,
    config: PathLike | None = None,
    progress: Progress = silent,
    choose: Chooser | None = None,
    pushed: str | None = None,
) -> Report:
    """Commit the runs' values. If the guard refuses any golden, nothing is written."""
    how, names = how or UpdateOptions(), run_names(runs)
    with open_suite(root, config, options.golden) as suite, _in_charge(suite, how) as notices:
        git = suite.repository
        target = Destination.find(git, how.branch, pushed) if git else None
        view = target.view(suite) if target else suite
        past = Past(suite, git.resolve("HEAD") if git else None)
        planner = Planner(suite, past, how.all, how.only)
        assessor = Assessor(
            view, select, with_curves=choose is not None, branch_tip=target.tip if target else None
        )
        edits, results = [], []
        with gather(view, names, select, options, progress) as gathered:
            for case in all_cases(assessor, gathered, select, progress):
                if isinstance(plan := planner.plan(case), Edit):
                    edits.append(plan.allowing(how.allow, how.reason))
                else:
                    results.append(replace(case.result, action=plan))
        _require_safe(target, edits)
        if choose is not None and edits:
            offered, edits = edits, choose(edits, planner)
            taken = {id(edit.case) for edit in edits}
            results += [
                replace(e.result, action="left") for e in offered if id(e.case) not in taken
            ]
            _require_safe(target, edits)

        refused = [replace(e.result, action="refused") for e in edits if e.refused]
        accepted = _in_context(view, [e for e in edits if not e.refused], results + refused)
        stopped = bool(refused) and not (how.skip_refused and accepted)
        results += [replace(e.result, action="left" if stopped else "updated") for e in accepted]
        ordered = sorted([*results, *refused], key=lambda result: result.golden)
        report = run_report(view, "update", ordered, gathered, assessor)
        report = replace(report, notices=(*notices, *report.notices), exit_code=int(stopped))
        if stopped:
            invocation = Invocation(names, select, options, root, config)
            rest = invocation.command("update", *_as_arguments(how), "--skip-refused")
            return replace(report, next_command=rest if accepted else None)
        changesets = list(_changesets(accepted, report, how))
        return _write(report, changesets, target, how)


@contextmanager
def _in_charge(suite: Suite, how: UpdateOptions) -> Iterator[list[str]]:
    """Hold the checkout's lock, and first undo what a killed update left."""
    if how.dry_run:
        yield []
        return
    with preflight.exclusive(suite.git):
        preflight.require_idle(suite.git)
        yield committer.recover(suite.git)


def _require_safe(target: Destination | None, edits: list[Edit]) -> None:
    paths = list(dict.fromkeys(edit.result.golden for edit in edits if edit.run))
    if target is not None and paths:
        target.require_safe(paths)


def _in_context(suite: Suite, edits: list[Edit], others: list[Result]) -> list[Edit]:
    passing = [result for result in others if result.status in ("pass", "skipped")]
    siblings = Siblings(
        suite, {(r.golden, r.test, r.gpu) for r in (*passing, *(e.result for e in edits))}
    )
    broken_resumes = {
        suite.profile.naming.first_half(result.golden): replace(item, severity="warning")
        for result in others
        for item in result.findings
        if item.code == "resume-mismatch" and item.blocks
    }
    placed = []
    for edit in edits:
        found = [] if edit.result.status == "new" else list(siblings.findings(edit.result))
        found += filter(None, [broken_resumes.get(edit.result.golden)])
        placed.append(edit.with_findings(*found))
    return placed


def _changesets(edits: list[Edit], report: Report, how: UpdateOptions) -> Iterator[Changeset]:
    groups: dict[str, list[Edit]] = {}
    for edit in edits:
        groups.setdefault((how.split and getattr(edit.result, how.split)) or "", []).append(edit)
    # A serving baseline gets one edit for each GPU, and each builds on the one before.
    current: dict[str, Document] = {}
    for _, group in sorted(groups.items()):
        files = {}
        for edit in group:
            path = edit.result.golden
            current[path] = edit.applied_to(current.get(path) or edit.case.old)
            files[path] = current[path].text.encode()
        results = [edit.result for edit in group]
        yield Changeset(commit_message(results, report, how.reason), files)


def _write(
    report: Report, changesets: list[Changeset], target: Destination | None, how: UpdateOptions
) -> Report:
    commits = [Commit(changeset.message, tuple(changeset.files)) for changeset in changesets]
    if how.dry_run or target is None or not changesets:
        return replace(report, commits=tuple(commits), branch=how.branch)
    if not how.commit:
        committer.write_only(target.git, changesets)
        return replace(report, commits=tuple(commits), written=True, next_command="git diff --stat")
    branch = target.branch or target.git.current_branch()
    made = target.commit(changesets, how.signoff)
    return replace(
        report,
        commits=tuple(replace(c, sha=sha) for c, sha in zip(commits, made, strict=True)),
        written=True,
        branch=branch,
        next_command=f"git log --stat -{len(made)} {made[-1][:10]}",
    )


def _as_arguments(how: UpdateOptions) -> list[str]:
    values = [("--only", how.only), ("--branch", how.branch), ("--split", how.split)]
    values += [*(("--allow", code) for code in how.allow), ("--reason", how.reason)]
    switches = {"--all": how.all, "--signoff": how.signoff, "--dry-run": how.dry_run}
    words = [word for flag, value in values if value for word in (flag, value)]
    return words + [flag for flag, on in {**switches, "--no-commit": not how.commit}.items() if on]
