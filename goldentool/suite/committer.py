"""Write goldens and commit them: all of it, or none."""

import os
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from goldentool.formats.options import ReadOptions
from goldentool.formats.reader import read_bytes
from goldentool.formats.writer import same_content
from goldentool.model.errors import GoldentoolError
from goldentool.model.words import quoted
from goldentool.suite import journal, preflight
from goldentool.suite.git import Git, GitError, literal
from goldentool.suite.trailers import RUN_TRAILER


@dataclass(frozen=True)
class Changeset:
    message: str
    files: Mapping[str, bytes]


def recover(git: Git) -> list[str]:
    """Undo what a killed update left behind, and return what to tell the user about it."""
    if (left := journal.pending(git)) is None:
        return []
    journal.restore(git, left)
    return ["An earlier update was cut off. What it left half done is undone."]


def write_only(git: Git, changesets: Sequence[Changeset]) -> None:
    with _transaction(git, changesets) as touched:
        for changeset in changesets:
            _write(git, changeset, touched)


def commit_here(git: Git, changesets: Sequence[Changeset], signoff: bool) -> list[str]:
    with _transaction(git, changesets) as touched:
        return [_commit(git, changeset, signoff, touched) for changeset in changesets]


def commit_on_branch(
    git: Git,
    changesets: Sequence[Changeset],
    signoff: bool,
    branch: str,
    start: str,
    previous: str | None,
) -> list[str]:
    """Commit in a scratch work tree, where hooks see the new files and the user's stay put."""
    scratch = Path(tempfile.gettempdir()).resolve() / f"goldentool-{os.urandom(8).hex()}"
    # A relative core.hooksPath may name an untracked folder that only the real checkout has.
    hooks = ("-c", f"core.hooksPath={git.git_path('hooks')}")
    with _transaction(git, (), scratch), closing(Git(scratch)) as other:
        scratch.mkdir(mode=0o700)
        git.run("worktree", "add", "-q", "--detach", "--no-checkout", str(scratch), start)
        other.run(
            "read-tree",
            "-u",
            "--reset",
            "--no-recurse-submodules",
            "HEAD",
            env={"GIT_LFS_SKIP_SMUDGE": "1"},
        )
        commits = [_commit(other, changeset, signoff, set(), hooks) for changeset in changesets]
        preflight.require_not_checked_out(git, branch)
        move = (f"refs/heads/{branch}", commits[-1], previous or "")
        git.run("update-ref", "-m", "goldentool update", *move)
    return commits


@contextmanager
def _transaction(
    git: Git, changesets: Sequence[Changeset], worktree: Path | None = None
) -> Iterator[set[str]]:
    """Yields a set for the paths that have been written."""
    touched: set[str] = set()
    versions: dict[str, list[bytes]] = {}
    for changeset in changesets:
        for path, content in changeset.files.items():
            versions.setdefault(path, []).append(content)
    record = None
    try:
        record = journal.begin(git, versions, worktree)
        yield touched
    except BaseException as error:
        if record is not None:
            _roll_back(git, record, touched, error)
        if isinstance(error, OSError):
            where = f" {error.filename}" if error.filename else ""
            cause = f"Cannot write{where}: {error.strerror}."
        elif isinstance(error, GoldentoolError):
            cause = str(error)
        else:
            raise
        raise GoldentoolError(
            f"{cause}\nThe repository is as it was. Mend that and try again."
        ) from error
    with _uninterrupted():
        journal.finish(git, record)


def _roll_back(git: Git, record: journal.Journal, touched: set[str], cause: BaseException) -> None:
    try:
        with _uninterrupted():
            _undo_commits(git, record)
            journal.restore(git, record, touched)
    except (OSError, GitError) as error:
        raise GoldentoolError(
            f"{cause}\nUndoing the update failed too: {error}\n"
            "Mend that and run the same command again; it first restores the goldens."
        ) from error


def _undo_commits(git: Git, record: journal.Journal) -> None:
    """Move the branch back, unless something other than this update moved it."""
    head = git.resolve("HEAD")
    if head is None or head == record.head or not record.originals:
        return
    span = f"{record.head}..{head}" if record.head else head
    messages = git.records("log", "--no-show-signature", "--format=%B", span)
    if messages and all(f"\n{RUN_TRAILER}: " in message for message in messages):
        move = ("HEAD", record.head, head) if record.head else ("-d", "HEAD", head)
        git.run("update-ref", "-m", "goldentool: undo a failed update", *move)


def _write(git: Git, changeset: Changeset, touched: set[str]) -> None:
    for path, content in changeset.files.items():
        file = git.top / path
        if file.resolve() != git.top.resolve() / path:
            raise GoldentoolError(f"{path} lies behind a symbolic link.")
        file.parent.mkdir(parents=True, exist_ok=True)
        touched.add(path)
        journal.write_atomically(file, content)


def _commit(
    git: Git, changeset: Changeset, signoff: bool, touched: set[str], options: tuple[str, ...] = ()
) -> str:
    _write(git, changeset, touched)
    paths = list(changeset.files)
    tracked = journal.index_entries(git, paths)
    if new := [path for path in paths if path not in tracked]:
        git.run("add", "--intent-to-add", "--", *literal(new))
    # GitPython sets the C locale, in which a user's hooks might behave otherwise.
    locale = {name: os.environ.get(name, "") for name in ("LC_ALL", "LANGUAGE")}
    flags = ("--quiet", "--cleanup=whitespace", "--file=-", *(["--signoff"] if signoff else []))
    before = git.resolve("HEAD")
    planned = git.run("hash-object", "--", *paths).split()
    git.run(
        *options,
        "commit",
        *flags,
        "--only",
        "--",
        *literal(paths),
        stdin=changeset.message,
        env=locale,
    )
    commit = git.require("HEAD")
    after, earlier = git.files(commit), git.files(before)
    if others := [p for p in {*after, *earlier} - {*paths} if after.get(p) != earlier.get(p)]:
        raise GoldentoolError(f"A hook added {quoted(sorted(others))} to the commit.")
    edited = [path for path, blob in zip(paths, planned, strict=True) if after.get(path) != blob]
    for path in edited:
        versions = (changeset.files[path], git.blob(after.get(path, "")) or b"")
        if not same_content(*(read_bytes(version, path, ReadOptions()) for version in versions)):
            raise GoldentoolError(f"A hook changed the values in {quoted([path])}.")
    if edited:  # A formatter did that, and git left the index with the bytes from before it.
        git.run("reset", "-q", "--", *literal(edited))
    return commit


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """A second Ctrl-C must not cut short the cleanup after the first."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
