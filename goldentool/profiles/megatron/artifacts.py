"""How Megatron-LM's GitHub and GitLab jobs lay out their artifacts."""

import re

from goldentool.profiles.artifacts import ArtifactFolder, Attempt, spelling

GITHUB_ENV = "dev"
GITHUB_GPUS = ("h100", "gb200")
SECOND_UPLOAD = "-retry"
"""A job whose upload failed sends the same files again under this suffix."""

_GITHUB = re.compile(
    r"(?P<upload>logs-(?P<case>.+?)-\d+-"
    r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]+))"
    rf"(?P<again>{SECOND_UPLOAD})?(?: \(\d+\))?",
    re.IGNORECASE,
)
_GITLAB_ITERATION = re.compile(r"iteration=(\d+)")
_GITLAB_ASSETS = ("assets", "basic")
_GITLAB_SUFFIX = re.compile(r"(?P<case>.+)-(?P<env>dev|lts)-(?P<platform>.+)")


def github_case(artifact: str) -> str | None:
    match = _GITHUB.fullmatch(artifact)
    return match["case"] if match else None


def artifact_folder(folders: tuple[str, ...]) -> list[ArtifactFolder]:
    """The readings of the last folder's name, the most literal first."""
    name = folders[-1]
    if case := github_case(name):
        return [ArtifactFolder(case, GITHUB_ENV, GITHUB_GPUS)]
    if folders[-3:-1] != _GITLAB_ASSETS:
        return []
    if suffixed := _GITLAB_SUFFIX.fullmatch(spelling(name)):
        return [ArtifactFolder(name), ArtifactFolder(suffixed["case"], suffixed["env"])]
    return [ArtifactFolder(name)]


def attempt(folders: tuple[str, ...]) -> Attempt:
    for index, name in enumerate(folders):
        above, below = folders[:index], folders[index + 1 :]
        # results/iteration=<n>/<restart>/assets/basic/<case>
        if (iteration := _GITLAB_ITERATION.fullmatch(name)) and below[1:3] == _GITLAB_ASSETS:
            return Attempt((*above, *below[1:4]), (int(iteration[1]), _natural_order(below[0])))
        if github := _GITHUB.fullmatch(name):
            return Attempt((*above, github["upload"]), (bool(github["again"]),))
    return Attempt()


def _natural_order(name: str) -> tuple[object, ...]:
    """A sort key that puts `restart-10` after `restart-9`."""
    pieces = re.split(r"([0-9]+)", name)
    return tuple(int(piece) if index % 2 else piece for index, piece in enumerate(pieces))
