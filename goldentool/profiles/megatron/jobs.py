"""The jobs of Megatron-LM's pipelines on GitLab, and of its workflow on GitHub."""

import re
from collections.abc import Collection, Sequence

from goldentool.model.identity import Identity
from goldentool.profiles.jobs import JobKind, JobName, JobRules
from goldentool.profiles.megatron import artifacts
from goldentool.profiles.naming import gpu_in

# Smoke and integration pipelines run the same tests, but stop at step 4 and compare nothing.
_COMPARING_TRIGGER = re.compile(r"(?!integration:).*run_(?P<env>dev|lts)_(?P<platform>[\w-]+)")
_OWN_PREFIXES = ("functional:", "integration:")
_PLACEHOLDER = "pipeline-placeholder"
_GITHUB_SUFFIX = " - latest"
# Unit tests have the same suffix, after a path or a glob.
_GITHUB_TEST = re.compile(r"(?:.* / )?(?!tests/)(?P<test>[^\s*]+/[^\s*]+)" + _GITHUB_SUFFIX)


class MegatronJobs(JobRules):
    short_run_steps = 4

    def kinds(self, jobs: Sequence[JobName]) -> list[JobKind]:
        return list(map(_kind, jobs)) if self._knows(jobs) else super().kinds(jobs)

    def case_of_artifact(self, artifact: str, cases: Collection[str]) -> str | None:
        return artifacts.github_case(artifact) or super().case_of_artifact(artifact, cases)

    def upload_of(self, artifact: str) -> str:
        return artifact.removesuffix(artifacts.SECOND_UPLOAD)

    def names_every_artifact(self, jobs: Sequence[JobName]) -> bool:
        return self._knows(jobs)

    def _knows(self, jobs: Sequence[JobName]) -> bool:
        """This profile also serves teams that name none, and a child pipeline given by itself."""
        return not self._patterns and any(map(_is_megatrons, jobs))


def _is_megatrons(job: JobName) -> bool:
    top = (*job.triggers, job.name)[0]
    is_on_gitlab = top.startswith(_OWN_PREFIXES) or _COMPARING_TRIGGER.fullmatch(top)
    return bool(is_on_gitlab) or job.name.endswith(_GITHUB_SUFFIX)


def _kind(job: JobName) -> JobKind:
    if on_github := _GITHUB_TEST.fullmatch(job.name):
        return JobKind(Identity(on_github["test"], env=artifacts.GITHUB_ENV), compared=True)
    trigger = next(filter(None, map(_COMPARING_TRIGGER.fullmatch, job.triggers)), None)
    if trigger is None or _PLACEHOLDER in job.name:
        return JobKind(Identity(job.name), compared=False)
    test = f"{job.stage}/{job.name}" if job.name else ""
    platform = trigger["platform"]
    return JobKind(Identity(test, gpu_in(platform), trigger["env"], platform), compared=True)
