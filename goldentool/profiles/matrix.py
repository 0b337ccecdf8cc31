"""The test matrix: which goldens a team's CI uses."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from goldentool.model.identity import Identity


@dataclass(frozen=True)
class MatrixJob:
    group: str
    case: str
    """The name of the test's own folder."""
    env: str
    platform: str
    golden: str
    """The name of the file that the job is compared with."""
    active: bool
    """False for a job that is quarantined."""
    recipe: str
    """The file that lists the job."""


class Matrix:
    def __init__(self, jobs: Iterable[MatrixJob], tests: Collection[str]) -> None:
        """`tests` are the ids of the suite's test folders."""
        by_case: dict[str, list[str]] = {}
        for test in sorted(tests):
            by_case.setdefault(test.rpartition("/")[2], []).append(test)
        self.by_test: dict[str, list[MatrixJob]] = {}
        self.without_test: list[MatrixJob] = []
        for job in jobs:
            # A recipe keeps its group when a test moves, so the group only tells namesakes apart.
            namesakes = by_case.get(job.case, [])
            in_group = [test for test in namesakes if f"/{job.group}/" in f"/{test}"]
            for test in in_group or namesakes:
                self.by_test.setdefault(test, []).append(job)
            if not namesakes:
                self.without_test.append(job)

    def jobs_for(self, identity: Identity) -> list[MatrixJob]:
        """The jobs, active or not, that are compared with this golden."""
        return [
            job
            for job in self.by_test.get(identity.test, ())
            if (job.env, job.platform) == (identity.env, identity.platform)
        ]
