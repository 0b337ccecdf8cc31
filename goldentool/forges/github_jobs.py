"""Tie a GitHub run's artifacts to its jobs. An artifact names neither its job nor its attempt."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from goldentool.forges.forge import Artifact, Job
from goldentool.model.identity import Identity
from goldentool.model.report import Source
from goldentool.profiles.megatron.artifacts import github_case


def link(jobs: list[Any], artifacts: list[Any], source: Source, base: str, one: bool) -> list[Job]:
    """`base` is the URL of the artifacts. With `one`, the user named just this job."""
    by_case: dict[str | None, list[Any]] = {}
    for job in jobs:
        by_case.setdefault(_test(job).rpartition("/")[2], []).append(job)
    uploads: dict[str | None, list[Any]] = {}
    for artifact in sorted(artifacts, key=_order):
        uploads.setdefault((github_case(artifact["name"]) or [None])[0], []).append(artifact)

    found: list[Job] = []
    for case in {**by_case, **uploads}:
        named, current = by_case.get(case, []), uploads.get(case, [])
        if named:  # What no latest attempt can have uploaded is left from an earlier one.
            current = [a for a in current if any(_may_have_uploaded(job, a) for job in named)]
        if one and (not named or named[0].get("completed_at")):
            current = current[-1:] if named else []  # A job ends just after its upload.
        absent = list(_without_artifact(named, current, source))
        for artifact in current:
            job = _with_artifact(artifact, case, named, source, base)
            found.append(replace(job, namesakes=len(named) - len(absent)))
        found += absent
    return found


def _with_artifact(data: Any, case: str | None, jobs: list[Any], source: Source, base: str) -> Job:
    jobs = [job for job in jobs if _may_have_uploaded(job, data)]
    tests = {_test(job) for job in jobs}
    test = tests.pop() if len(tests) == 1 else case
    job = Job(
        f"{jobs[0]['name']} ({data['name']})" if jobs else data["name"],
        Identity(test) if test else None,
        failed=any(map(_failed, jobs)),
        passed=bool(jobs) and all(map(_passed, jobs)),
        source=replace(source, job=str(jobs[0]["id"]) if len(jobs) == 1 else None),
    )
    if data.get("expired"):
        return replace(job, absence="its artifact has expired")
    url = f"{base}/{int(data['id'])}/zip"
    return replace(job, artifact=Artifact(data["name"], url, data.get("digest"), _order(data)))


def _without_artifact(jobs: list[Any], artifacts: list[Any], source: Source) -> Iterator[Job]:
    """Jobs for different GPUs share a name, so where times do not tell, a shortfall is counted."""
    ran = [j for j in jobs if j["status"] == "completed" and j.get("conclusion") != "skipped"]
    possible = [job for job in ran if any(_may_have_uploaded(job, a) for a in artifacts)]
    firsts = sum(not artifact["name"].endswith("-retry") for artifact in artifacts)
    delivered = sorted(possible, key=_failed)[: max(firsts, len(artifacts) - firsts)]
    for job in jobs:
        if job["status"] != "completed":
            absence = f"still running ({job['status']})"
        elif job not in ran:
            absence = "did not run (skipped)"
        elif job not in delivered:
            absence = f"no artifact ({job.get('conclusion')})"
        else:
            continue
        own = replace(source, job=str(job["id"]))
        yield Job(
            job["name"], Identity(_test(job)), _failed(job), _passed(job), own, absence=absence
        )


def _may_have_uploaded(job: Any, artifact: Any) -> bool:
    # GitHub's times are all UTC in one format, so they compare as text.
    if not (created := artifact.get("created_at")):
        return True
    return bool(
        (job.get("started_at") or created) <= created <= (job.get("completed_at") or created)
    )


def _order(artifact: Any) -> tuple[str, int]:
    return str(artifact.get("created_at") or ""), int(artifact["id"])


def _test(job: Any) -> str:
    """`group/case` from `workflow / group/case - latest`."""
    return str(job["name"]).rpartition(" / ")[2].removesuffix(" - latest")


def _failed(job: Any) -> bool:
    return job.get("conclusion") in ("failure", "timed_out")


def _passed(job: Any) -> bool:
    return bool(job.get("conclusion") == "success")
