"""Each golden's past in git, following renames."""

from collections.abc import Iterable
from dataclasses import dataclass

from goldentool.suite.git import Git, literal, parse_raw


@dataclass(frozen=True)
class Revision:
    commit: str
    date: str
    message: str
    path: str
    blob: str


def revisions(
    git: Git, commit: str, root: str, paths: Iterable[str], *, newest_only: bool = False
) -> dict[str, list[Revision]]:
    """Newest first, for paths as they are named at `commit`. One log serves them all.

    With `newest_only`, a list may end at a rename that also changed the file. Finding those takes
    three quarters of git's time.
    """
    renames = "-M100%" if newest_only else "-M"
    log = git.run(
        *("log", "--first-parent", "-m", "--raw", "-z", renames, "-l5000", "--no-abbrev", "--root"),
        *("--no-show-signature", "--no-follow", "--no-relative", "--format=%x00%x00%H %cs %B"),
        *(commit, "--", *literal([root])),
    )
    found: dict[str, list[Revision]] = {path: [] for path in paths}
    following = dict(found)
    for record in filter(None, log.split("\0\0")):
        head, *fields = record.lstrip("\0").split("\0")
        sha, date, message = head.split(" ", 2)
        renamed = {}
        for change in parse_raw(fields):
            if change.path is None or (past := following.pop(change.path, None)) is None:
                continue
            if past and past[-1].blob == change.blob:
                past.pop()  # That was only a rename; this commit is where the content came from.
            past.append(Revision(sha, date, message, change.path, change.blob))
            if change.old_path is not None:
                renamed[change.old_path] = past
        following |= renamed
    git.look_up_filters({revision.path for past in found.values() for revision in past})
    return found
