"""Reasons not to touch a repository, checked before anything is written."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from goldentool.model.errors import GoldentoolError
from goldentool.model.words import quote, quoted
from goldentool.suite.git import Git, literal
from goldentool.suite.journal import index_entries

_OPERATIONS = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


@contextmanager
def exclusive(git: Git) -> Iterator[None]:
    """The system releases this lock when its holder dies, so it never goes stale."""
    from filelock import FileLock, Timeout

    lock = FileLock(git.directory / "goldentool.flock", timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise GoldentoolError(
            "Another `goldentool update` is running in this checkout. Wait for it, then try again."
        ) from error
    try:
        yield
    finally:
        lock.release()


def require_idle(git: Git) -> None:
    for marker, operation in _OPERATIONS.items():
        if (git.directory / marker).exists():
            raise GoldentoolError(
                f"A {operation} is under way. Finish it, or run `git {operation} --abort`."
            )
    if (lock := git.directory / "index.lock").exists():
        raise GoldentoolError(
            f"Git's index is locked. If no git command is running, delete {lock} and try again."
        )


def require_not_checked_out(git: Git, branch: str) -> None:
    """In any work tree, including one that is in the middle of rebasing it."""
    reference = f"refs/heads/{branch}\n"
    common = git.top / git.run("rev-parse", "--git-common-dir").rstrip("\n")
    rebases = (*common.glob("rebase-*/head-name"), *common.glob("worktrees/*/rebase-*/head-name"))
    listed = f"\nbranch {reference}" in git.run("worktree", "list", "--porcelain")
    if listed or any(os.fsdecode(file.read_bytes()) == reference for file in rebases):
        raise GoldentoolError(f"{quote(branch)} is checked out elsewhere. Run the update there.")


def require_writable(git: Git, path: str) -> None:
    """Refuse a path that leads elsewhere, by `..` or a link, or that is read-only."""
    file = git.top.resolve() / path
    if file.is_symlink() or file.resolve() != file:
        raise GoldentoolError(
            f"{quote(path)} is, or lies behind, a symbolic link, or is outside the goldens' "
            "root. Nothing was written. Update the real file with --root or --golden."
        )
    if file.exists() and not (file.stat().st_mode & 0o222 and os.access(file, os.W_OK)):
        raise GoldentoolError(f"{quote(path)} is read-only. Make it writable with `chmod u+w`.")


def require_clean(git: Git, paths: list[str]) -> None:
    flags = git.records("ls-files", "-t", "--", *literal(paths))
    if sparse := [
        line[2:] for line in flags if line[0] == "S" and not (git.top / line[2:]).exists()
    ]:
        folder = sparse[0].rpartition("/")[0]
        raise GoldentoolError(
            f"{quoted(sparse)} lies outside the sparse checkout. "
            f"Run {quote('git sparse-checkout add ' + folder)} and try again."
        )
    if hidden := [line[2:] for line in flags if line[0] == "S"]:
        raise GoldentoolError(
            f"Git would not commit {quoted(hidden)}. "
            "Run `git update-index --no-skip-worktree` on it."
        )
    if dirty := uncommitted(git, paths):
        raise GoldentoolError(
            f"{quoted(dirty)} has uncommitted edits, which the update would overwrite. "
            "Commit, stash or restore them first."
        )


def uncommitted(git: Git, paths: list[str]) -> list[str]:
    """By content, since `git status` trusts flags such as assume-unchanged."""
    committed, staged = git.files(git.resolve("HEAD"), paths), index_entries(git, paths)
    present = [path for path in paths if (git.top / path).is_file()]

    def hashes(*options: str) -> dict[str, str]:
        found = git.run("hash-object", *options, "--", *present).split() if present else []
        return dict(zip(present, found, strict=True))

    filtered, raw = hashes(), hashes("--no-filters")
    return [
        path
        for path in paths
        if committed.get(path) not in (filtered.get(path), raw.get(path))
        or committed.get(path) != (staged[path].split()[1] if path in staged else None)
    ]
