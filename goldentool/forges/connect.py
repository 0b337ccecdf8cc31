"""Open a forge with the token that the environment has for it."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from goldentool.forges.address import Address, as_url, first_variable
from goldentool.forges.forge import Forge
from goldentool.forges.github import GitHub
from goldentool.forges.gitlab import GitLab
from goldentool.forges.http import ForgeError, Http
from goldentool.model.errors import GoldentoolError

# Each token, and the variables that tie it to a host when they are set.
_TOKENS: dict[str, dict[str, tuple[str, ...]]] = {
    "gitlab": {
        "GITLAB_TOKEN": (),
        "RO_API_TOKEN": ("GITLAB_ENDPOINT",),
        "CI_JOB_TOKEN": ("CI_API_V4_URL", "CI_SERVER_URL"),
    },
    "github": {"GITHUB_TOKEN": (), "GH_TOKEN": ()},
}


@contextmanager
def connect(address: Address) -> Iterator[Forge]:
    with closing(Http(address.api, *_credentials(address))) as http:
        try:
            yield (GitLab if address.forge == "gitlab" else GitHub)(http, address.project)
        except (KeyError, TypeError, AttributeError) as error:
            # Valid JSON of another shape means that something else answers at that address.
            raise ForgeError(
                f"{address.api} did not answer as {address.forge}'s API does ({error!r}). "
                "Check --host and --forge."
            ) from error


def _credentials(address: Address) -> tuple[dict[str, str], str]:
    """The header to send, and what to tell the user if it is refused."""
    if not address.trusted:
        return (
            {},
            "No token was sent, since only the URL names this host. To trust it, pass --host.",
        )
    for variable, homes in _TOKENS[address.forge].items():
        token, home = os.environ.get(variable, "").strip(), first_variable(*homes)
        if not token or (home and _host(home) != _host(address.api)):
            continue
        if not (token.isascii() and token.isprintable()):
            raise GoldentoolError(f"{variable} has characters that no token has. Set it again.")
        advice = f"The token came from {variable}."
        if address.forge == "github":
            return {"Authorization": f"Bearer {token}"}, advice
        if variable == "CI_JOB_TOKEN":
            limits = "It cannot write, and GitLab may not let it list jobs: set GITLAB_TOKEN."
            return {"JOB-TOKEN": token}, f"{advice} {limits}"
        return {"PRIVATE-TOKEN": token}, advice
    return {}, f"No token was sent: set {next(iter(_TOKENS[address.forge]))}."


def _host(url: str) -> str:
    return urlsplit(as_url(url)).netloc.lower()
