"""What the test matrix says about each golden."""

from collections.abc import Iterator

from goldentool.model.identity import Identity
from goldentool.model.report import Coverage
from goldentool.suite.matrix import Job
from goldentool.suite.naming import BASELINE
from goldentool.suite.suite import Suite


def coverage(suite: Suite, path: str, identity: Identity) -> Coverage | None:
    """None where there is no matrix, or it does not speak of such files."""
    if suite.matrix is None or path.endswith(BASELINE):
        return None
    if identity.resumed:
        return "resume-copy"
    if (active := suite.matrix.get(Job.of(identity))) is not None:
        return "used" if active else "quarantined"
    # No public recipe lists the release tests.
    return "release" if suite.case_config(path).release else "unreferenced"


def missing(suite: Suite) -> Iterator[str]:
    """The goldens that an active job compares with, and that do not exist."""
    present = set(suite.goldens)
    for job, active in (suite.matrix or {}).items():
        path = f"{suite.root}/{job.golden}"
        config = suite.case_config(path)
        if active and path not in present and config.present and not config.skipped:
            yield path
