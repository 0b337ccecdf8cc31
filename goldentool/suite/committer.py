"""Write goldens and commit them: all of it, or none.

Each function that commits takes a list, `notices`, and adds to it what the user should be told
although all went well.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from goldentool.formats.options import ReadOptions
from goldentool.formats.reader import read_bytes
from goldentool.formats.writer import same_content
from goldentool.model.errors import GoldentoolError
from goldentool.model.words import quoted
from goldentool.suite import journal, own_commits, preflight, scratch
from goldentool.suite.git import Git, GitError, literal
from goldentool.suite.journal import Journal, Step
from goldentool.suite.kept import Kept
from goldentool.suite.processes import uninterrupted
from goldentool.suite.snapshot import Snapshot
from goldentool.suite.trailers import ALLOW_VARIABLE, allowances
from goldentool.suite.undo import undo

_CUT_OFF = "An earlier update was cut off."
_AS_IT_WAS = "The repository is as it was."


@dataclass(frozen=True)
class Changeset:
    message: str
    files: Mapping[str, bytes | None]
    """None deletes a file. With no files, the commit is empty."""


def recover(git: Git) -> list[str]:
    """Undo what a killed update left behind, and return what to tell the user about it."""
    try:
        left = journal.pending(git)
    except journal.DamagedJournalError as error:
        where = journal.folder(git).rename(Kept(git).folder / "journal")
        return [
            f"{_CUT_OFF} Its journal is damaged ({error}), so nothing was undone. "
            "Check `git status`, `git log` and `git worktree list`.",
            f"The journal and its copies of the goldens are kept in {where}",
        ]
    if left is None:
        return []
    with uninterrupted():
        outcome = undo(git, left, keep_if_complete=True)
    if outcome.was_complete:
        summary = "It had made all its commits."
    elif outcome.remains:
        summary = "Not all of it could be undone."
    else:
        summary = "What it left half done is undone."
    return [f"{_CUT_OFF} {summary}", *outcome.sentences]


def write_only(git: Git, changesets: Sequence[Changeset]) -> None:
    """Neither this nor its undo touches the index, so it also works during a merge."""
    with _transaction(git, changesets, planned_steps=0):
        for changeset in changesets:
            _write(git, changeset)


def commit_here(
    git: Git, changesets: Sequence[Changeset], signoff: bool, notices: list[str] | None = None
) -> list[str]:
    with _transaction(git, changesets, len(changesets)) as record:
        committer = _Committer(git, git, record, signoff)
        commits = [committer.commit(changeset) for changeset in changesets]
        edited = preflight.uncommitted(git, [original.path for original in record.originals])
    if edited and notices is not None:
        notices.append(f"Edited while the hooks ran, and left uncommitted: {quoted(edited)}.")
    return commits


def commit_on_branch(
    git: Git,
    changesets: Sequence[Changeset],
    signoff: bool,
    branch: str,
    start: str,
    previous: str | None,
    notices: list[str] | None = None,
) -> list[str]:
    """Commit in a scratch work tree, where hooks see the new files and the user's stay put."""
    path, kept = scratch.new_path(), Kept(git)
    # A relative core.hooksPath may name an untracked folder that only the real checkout has.
    hooks = ("-c", f"core.hooksPath={git.git_path('hooks')}")
    steps = len(changesets) + 1  # The last one moves the branch.
    with _transaction(git, (), steps, path) as record, closing(Git(path, git.mark)) as other:
        scratch.create(git, other, start)
        committer = _Committer(other, git, record, signoff, hooks)
        commits = [committer.commit(changeset) for changeset in changesets]
        committer.require_same_branch()
        tip = other.require("HEAD")  # A hook may have added a commit of its own.
        scratch.rescue(record, kept, tip)
        preflight.require_not_checked_out(git, branch)
        reference = f"refs/heads/{branch}"
        journal.add_step(git, record, Step(reference, previous, tip))
        git.run("update-ref", "-m", "goldentool update", reference, tip, previous or "")
    if notices is not None:
        notices += kept.sentences
    return commits


class _Committer:
    """Commits in the work tree `git`, and records each step in the journal of `home`."""

    def __init__(
        self, git: Git, home: Git, record: Journal, signoff: bool, options: Sequence[str] = ()
    ) -> None:
        self._git = git
        self._home = home
        self._record = record
        self._signoff = signoff
        self._options = options
        self._reference = git.current_reference()
        self._unwritten = {original.path: original for original in record.originals}

    def commit(self, changeset: Changeset) -> str:
        git, paths = self._git, list(changeset.files)
        self.require_same_branch()
        self._require_unedited(paths)
        step = own_commits.plan(git, changeset.message, changeset.files)
        journal.add_step(self._home, self._record, step)
        _write(git, changeset)
        step = self._revise(replace(step, blobs=git.hashes(paths)))
        tracked = journal.index_entries(git, paths)
        if new := [path for path in step.blobs if path not in tracked]:
            git.run("add", "--intent-to-add", "--", *literal(new))
        try:
            self._run_git_commit(changeset, step)
        except GitError:
            self._revise(replace(step, needs_subject=True))  # Any commit is likely a hook's.
            raise
        step = self._revise(own_commits.identify(git, step, succeeded=True))
        commit = self._surviving_commit(step)
        self._check_hooks(changeset, step, commit)
        return commit

    def require_same_branch(self) -> None:
        if self._git.current_reference() != self._reference:
            raise GoldentoolError("Another branch was checked out while the update ran.")

    def _revise(self, step: Step) -> Step:
        journal.revise_step(self._home, self._record, step)
        return step

    def _require_unedited(self, paths: list[str]) -> None:
        """The hooks of an earlier commit may have run for minutes."""
        git, staged = self._git, journal.index_entries(self._git, paths)
        edited = preflight.uncommitted(git, [p for p in paths if p not in self._unwritten])
        for path in paths:
            if original := self._unwritten.pop(path, None):
                digest = journal.digest(journal.read(git.top / path))
                if digest != original.digest or staged.get(path) != original.index:
                    edited.append(path)
        if edited:
            raise GoldentoolError(f"{quoted(edited)} was edited while the update ran.")

    def _run_git_commit(self, changeset: Changeset, step: Step) -> None:
        flags = ["--quiet", "--cleanup=whitespace", "--file=-", "--only"]
        if self._signoff:
            flags.append("--signoff")
        if not changeset.files:
            flags.append("--allow-empty")
        # GitPython sets the C locale, in which a user's hooks might behave otherwise.
        locale = {name: os.environ.get(name, "") for name in ("LC_ALL", "LANGUAGE")}
        # Our own pre-commit hook runs the guard again, before the message exists.
        allowed = {ALLOW_VARIABLE: ",".join({a.code for a in allowances(changeset.message)})}
        with_reflog = ("-c", "core.logAllRefUpdates=true")
        self._git.run(
            *(*self._options, *with_reflog, "commit", *flags, "--", *literal(changeset.files)),
            stdin=changeset.message,
            env={**locale, **allowed, **own_commits.environment(step)},
        )

    def _surviving_commit(self, step: Step) -> str:
        """The step's commit, or what a hook's `git commit --amend` made of it."""
        git = self._git
        if step.commit is not None and step.reference != self._reference:
            raise GoldentoolError("Another branch was checked out while the update ran.")
        if step.commit is not None and git.is_ancestor(step.commit, step.reference):
            return step.commit
        span = f"{step.parent}..{step.reference}" if step.parent else step.reference
        log = git.ask("log", "--no-show-signature", "--first-parent", "--format=%H %at", span, "--")
        # An amended commit keeps its author time.
        oldest, _, author_time = (log or "").rpartition("\n")[2].partition(" ")
        if author_time == str(step.author_time):
            return oldest
        raise GoldentoolError("A hook or another git command took the update's commit away.")

    def _check_hooks(self, changeset: Changeset, step: Step, commit: str) -> None:
        """A hook may reformat the files, but neither change their values nor add others."""
        git, paths = self._git, list(changeset.files)
        if others := git.changed_by(commit).keys() - changeset.files.keys():
            raise GoldentoolError(f"A hook added {quoted(sorted(others))} to the commit.")
        stored = git.files(step.reference, paths)
        edited = [path for path in paths if stored.get(path) != step.blobs.get(path)]
        for path in edited:
            content = git.checked_out(stored[path], path) if path in stored else None
            if not _same_values(path, changeset.files[path], content):
                raise GoldentoolError(f"A hook changed the values in {quoted([path])}.")
        # Git left the index with the bytes from before a formatter ran.
        staged = journal.index_entries(git, edited)
        stale = [path for path in edited if journal.blob_of(staged.get(path)) == step.blobs[path]]
        if stale and git.current_reference() == step.reference:
            git.run("reset", "-q", "--", *literal(stale))


@contextmanager
def _transaction(
    git: Git, changesets: Sequence[Changeset], planned_steps: int, worktree: Path | None = None
) -> Iterator[Journal]:
    versions: dict[str, list[bytes | None]] = {}
    for changeset in changesets:
        for path, content in changeset.files.items():
            versions.setdefault(path, []).append(content)
    before, record = Snapshot.take(git, versions), None
    try:
        record = journal.begin(git, versions, worktree, planned_steps)
        yield record
    except BaseException as error:
        with uninterrupted():
            state = _roll_back(git, record, versions, before)
        if isinstance(error, OSError):
            where = f" {error.filename}" if error.filename else ""
            cause = f"Cannot write{where}: {error.strerror}."
        elif isinstance(error, GoldentoolError):
            cause = str(error)
        else:
            error.add_note("\n".join(state))
            raise
        advice = " Mend that and try again." if state[-1] == _AS_IT_WAS else ""
        raise GoldentoolError("\n".join([cause, *state]) + advice) from error
    with uninterrupted():
        journal.finish(git, record)


def _roll_back(
    git: Git, record: Journal | None, versions: dict[str, list[bytes | None]], before: Snapshot
) -> list[str]:
    """Undo, and return sentences that say how the repository now stands."""
    git.close()  # The process that serves blobs may have died, or be in mid-answer.
    remains: list[str] = []
    kept: list[str] = []
    try:
        if record is not None:
            outcome = undo(git, record, _reformatted(git, versions))
            remains, kept = outcome.remains, outcome.kept
        differences = before.differences(Snapshot.take(git, versions))
    except (OSError, GitError) as error:
        return [
            f"Undoing the update failed too: {error}",
            "Mend that and run the same command again; it first restores the goldens.",
        ]
    if remains or differences:
        return ["The update is undone, except for this:", *remains, *differences, *kept]
    return [*kept, _AS_IT_WAS]


def _reformatted(git: Git, versions: dict[str, list[bytes | None]]) -> list[str]:
    """The files that hold the update's values in another layout, as a formatter leaves them."""
    found = []
    for path, written in versions.items():
        content = journal.read(git.top / path)
        if content not in written and any(_same_values(path, ours, content) for ours in written):
            found.append(path)
    return found


def _same_values(path: str, one: bytes | None, other: bytes | None) -> bool:
    if one == other:
        return True
    if one is None or other is None:
        return False
    return same_content(*(read_bytes(content, path, ReadOptions()) for content in (one, other)))


def _write(git: Git, changeset: Changeset) -> None:
    for path, content in changeset.files.items():
        file = git.top / path
        if file.resolve() != git.top.resolve() / path:
            raise GoldentoolError(f"{path} lies behind a symbolic link.")
        if content is None:
            _delete(file)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            journal.write_atomically(file, content)


def _delete(file: Path) -> None:
    """As `git rm` does: with the folders that it leaves empty, except for the current one."""
    file.unlink(missing_ok=True)
    with suppress(OSError):
        for folder in file.parents:
            if folder.samefile("."):
                break
            folder.rmdir()
