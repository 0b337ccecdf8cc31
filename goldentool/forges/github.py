"""GitHub's REST API, and Gitea's imitation of it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal

from goldentool.forges.forge import Artifact, Comment, Job, Proposal, Request
from goldentool.forges.http import ForgeError, Http
from goldentool.model.identity import Identity
from goldentool.model.report import Source
from goldentool.runs.layouts import github_case

_ACTIONS = "`actions: read`"
_READ = "`pull-requests: read`"
_WRITE = "`pull-requests: write`"
_CREATE = f"{_WRITE}, and a repository that lets Actions create pull requests"
_ACTIONS_BOT = "github-actions[bot]"


class GitHub:
    text_limit = 65_536

    def __init__(self, http: Http, project: str) -> None:
        self.http = http
        self._project = project
        self._repository = f"/repos/{project}"

    def jobs(self, kind: Literal["pipeline", "job"], number: int) -> list[Job]:
        only = None
        if kind == "job":
            only = self.http.call("GET", f"{self._repository}/actions/jobs/{number}", _ACTIONS)
            number = only["run_id"]
        path = f"{self._repository}/actions/runs/{number}"
        run = self.http.call("GET", path, _ACTIONS)
        source = Source(
            f"github:{number}", run.get("html_url"), str(number), None, run.get("head_sha")
        )
        by_case: dict[str, list[Any]] = {}
        for job in (
            [only] if only else self.http.pages(f"{path}/jobs", _ACTIONS, "jobs", filter="latest")
        ):
            by_case.setdefault(_test(job).rpartition("/")[2], []).append(job)

        found, delivered = [], dict.fromkeys(by_case, 0)
        for artifact in self.http.pages(f"{path}/artifacts", _ACTIONS, "artifacts"):
            case, is_retry = github_case(artifact["name"]) or (None, False)
            jobs = by_case.get(case or "", [])
            if jobs or not only:
                found.append(self._with_artifact(artifact, case, jobs, source))
            if case in delivered and not is_retry:
                delivered[case] += 1
        with_artifacts = {job.identity.test.rpartition("/")[2] for job in found if job.identity}
        for case, jobs in by_case.items():
            found += _without_artifact(jobs, max(delivered[case], case in with_artifacts), source)
        return found

    def default_branch(self) -> str:
        return str(self.http.call("GET", self._repository, "`contents: read`")["default_branch"])

    def find_request(self, branch: str) -> Request | None:
        head = f"{self._project.partition('/')[0]}:{branch}"
        for pull in self.http.pages(f"{self._repository}/pulls", _READ, state="open", head=head):
            # Gitea ignores the filter, and a fork may have a branch of the same name.
            home = (pull["head"].get("repo") or {}).get("full_name", self._project)
            if pull["head"]["ref"] == branch and home.lower() == self._project.lower():
                return Request(pull["number"], pull.get("html_url", ""))
        return None

    def create_request(self, proposal: Proposal) -> Request:
        body = {
            "head": proposal.branch,
            "base": proposal.target,
            "title": proposal.title,
            "body": proposal.body,
            "draft": proposal.draft,
        }
        pull = self.http.call("POST", f"{self._repository}/pulls", _CREATE, body)
        request = Request(pull["number"], pull.get("html_url", ""))
        self._label(request, proposal)
        return request

    def update_request(self, request: Request, proposal: Proposal) -> None:
        body = {"title": proposal.title, "body": proposal.body}
        self.http.call("PATCH", f"{self._repository}/pulls/{request.number}", _WRITE, body)
        self._label(request, proposal)

    def whoami(self) -> str:
        try:
            return str(self.http.call("GET", "/user", _WRITE)["login"])
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            # A workflow's or an app's token cannot ask who it is.
            return os.environ.get("GOLDENTOOL_BOT_LOGIN") or _ACTIONS_BOT

    def comments(self, number: int) -> Iterator[Comment]:
        for comment in self.http.pages(f"{self._repository}/issues/{number}/comments", _READ):
            author = (comment.get("user") or {}).get("login", "")
            yield Comment(comment["id"], author, comment.get("body") or "")

    def post_comment(self, number: int, body: str) -> None:
        self.http.call(
            "POST", f"{self._repository}/issues/{number}/comments", _WRITE, {"body": body}
        )

    def edit_comment(self, number: int, comment: int, body: str) -> None:
        self.http.call(
            "PATCH", f"{self._repository}/issues/comments/{comment}", _WRITE, {"body": body}
        )

    def _label(self, request: Request, proposal: Proposal) -> None:
        if proposal.labels:
            path = f"{self._repository}/issues/{request.number}/labels"
            self.http.call("POST", path, _WRITE, {"labels": list(proposal.labels)})

    def _with_artifact(self, data: Any, case: str | None, jobs: list[Any], source: Source) -> Job:
        """An artifact does not name its job, so the case in its name has to link the two."""
        tests = {_test(job) for job in jobs}
        test = tests.pop() if len(tests) == 1 else case
        job = Job(
            data["name"],
            Identity(test) if test else None,
            failed=not jobs or any(map(_failed, jobs)),
            source=replace(source, job=str(jobs[0]["id"]) if len(jobs) == 1 else None),
        )
        if data.get("expired"):
            name = f"{jobs[0]['name']} ({data['name']})" if jobs else job.name
            return replace(job, name=name, absence="its artifact has expired")
        url = f"{self.http.api}{self._repository}/actions/artifacts/{int(data['id'])}/zip"
        order = (str(data.get("created_at") or ""), int(data["id"]))
        return replace(job, artifact=Artifact(data["name"], url, data.get("digest"), order))


def _without_artifact(jobs: list[Any], artifacts: int, source: Source) -> Iterator[Job]:
    """Jobs for different GPUs share a name, so a shortfall can only be counted."""
    ran = [j for j in jobs if j["status"] == "completed" and j.get("conclusion") != "skipped"]
    for job in jobs:
        if job["status"] != "completed":
            absence = f"still running ({job['status']})"
        elif job not in ran:
            absence = "did not run (skipped)"
        elif job in sorted(ran, key=_failed)[artifacts:]:
            absence = f"no artifact ({job.get('conclusion')})"
        else:
            continue
        own = replace(source, job=str(job["id"]))
        yield Job(job["name"], Identity(_test(job)), _failed(job), own, absence=absence)


def _test(job: Any) -> str:
    """`group/case` from `workflow / group/case - latest`."""
    return str(job["name"]).rpartition(" / ")[2].removesuffix(" - latest")


def _failed(job: Any) -> bool:
    return job.get("conclusion") in ("failure", "timed_out")
