"""Stand-ins for GitLab and GitHub on loopback, after their published API descriptions.

Both start with one empty run. `add_job` fills it, `megatron.fill` shapes it like a real one, and
`add_run` makes another. To serve more, add to `routes`, where `forge.project` is the prefix:

    forge.routes[rf"GET {forge.project}/issues/(\\d+)"] = lambda seen, number: (200, {}, {...})
"""

from tests.support.forges.forge import JOB_TOKEN, TOKEN
from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.server import Server

__all__ = ["JOB_TOKEN", "TOKEN", "GitHub", "GitLab", "Server"]
