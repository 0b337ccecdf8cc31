"""`update --no-commit` during a merge, rebase or cherry-pick: a fresh run settles a conflict."""

from collections.abc import Sequence

from goldentool.model.errors import GoldentoolError
from goldentool.model.words import quote, quoted
from goldentool.suite import journal, preflight
from goldentool.suite.git import Git, literal
from goldentool.suite.suite import Suite


def conflicted_goldens(suite: Suite) -> set[str]:
    unmerged = _stages(suite.git, [])
    at_head = suite.at(suite.git.require("HEAD")).catalog.all_goldens if unmerged else []
    return unmerged.keys() & {*at_head, *suite.catalog.all_goldens}


def require_replaceable(suite: Suite, paths: Sequence[str], *, whole_files: bool) -> None:
    """Each file must be as git left it, so that no work of the user's is overwritten."""
    git = suite.git
    preflight.require_unlocked_index(git)
    unmerged, staged = _stages(git, paths), journal.index_entries(git, list(paths))
    on_disk, edited = git.hashes(paths), []
    for path in paths:
        preflight.require_writable(git, path)
        if path in unmerged and (suite.catalog.has_parts(path) or not whole_files):
            raise GoldentoolError(
                f"{quote(path)} is in conflict, and the run would replace only a part of it. "
                "Settle the rest with `goldentool resolve` first."
            )
        has_markers = b"\n=======" in (journal.read(git.top / path) or b"")
        by_git = unmerged.get(path) or {journal.blob_of(staged.get(path))}
        if on_disk.get(path) not in by_git and not (path in unmerged and has_markers):
            edited.append(path)
    if edited:
        raise GoldentoolError(
            f"{quoted(edited)} has edits of yours, which the update would overwrite. "
            "Stage them with `git add` to keep them, or leave that golden out."
        )


def _stages(git: Git, paths: Sequence[str]) -> dict[str, set[str | None]]:
    """The blobs of each path that is in conflict."""
    stages: dict[str, set[str | None]] = {}
    for record in git.records("ls-files", "--unmerged", "--", *literal(paths)):
        description, _, path = record.partition("\t")  # "mode id stage", and the path
        stages.setdefault(path, set()).add(description.split()[1])
    return stages
