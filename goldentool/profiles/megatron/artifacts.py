"""How Megatron-LM's GitHub and GitLab jobs lay out their artifacts."""

import re

from goldentool.profiles.artifacts import ArtifactFolder, Attempt, spelling

_GITHUB = re.compile(
    r"logs-(?P<case>.+?)-(?P<run>\d+)-"
    r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]+)(?P<retry>-retry)?(?: \(\d+\))?",
    re.IGNORECASE,
)
_GITLAB_ITERATION = re.compile(r"iteration=(\d+)")
_GITLAB_ASSETS = ("assets", "basic")
_GITLAB_SUFFIX = re.compile(r"(?P<case>.+)-(?P<env>dev|lts)-(?P<platform>.+)")


def github_case(artifact: str) -> tuple[str, bool] | None:
    """The case in an artifact's name, and whether it is a retry."""
    match = _GITHUB.fullmatch(artifact)
    return (match["case"], bool(match["retry"])) if match else None


def artifact_folder(folders: tuple[str, ...]) -> list[ArtifactFolder]:
    """The readings of the last folder's name, the most literal first."""
    name = folders[-1]
    if github := github_case(name):
        return [ArtifactFolder(github[0], retry=github[1])]
    if folders[-3:-1] != _GITLAB_ASSETS:
        return []
    if suffixed := _GITLAB_SUFFIX.fullmatch(spelling(name)):
        return [ArtifactFolder(name), ArtifactFolder(suffixed["case"], suffixed["env"])]
    return [ArtifactFolder(name)]


def attempt(folders: tuple[str, ...], file_name: str) -> Attempt:
    for index, name in enumerate(folders):
        above, below = folders[:index], folders[index + 1 :]
        # results/iteration=<n>/<restart>/assets/basic/<case>
        if (iteration := _GITLAB_ITERATION.fullmatch(name)) and below[1:3] == _GITLAB_ASSETS:
            return Attempt((*above, *below[1:4]), (int(iteration[1]), _natural_order(below[0])))
        if github := _GITHUB.fullmatch(name):
            # Only the file's name tells the GPU, so a retry replaces just that file.
            job = (*above, github["case"], github["run"], *below, file_name)
            return Attempt(job, (bool(github["retry"]),))
    return Attempt()


def _natural_order(name: str) -> tuple[object, ...]:
    """A sort key that puts `restart-10` after `restart-9`."""
    pieces = re.split(r"([0-9]+)", name)
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(pieces))
