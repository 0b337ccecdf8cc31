"""Run the CI templates' scripts against the stand-in forges."""

import json

import pytest
import yaml

from tests.support.builders import GOLDEN, NAME, series
from tests.support.forges import GitLab
from tests.support.repo import PROJECT


def script(forge, job):
    if isinstance(forge, GitLab):
        return "\n".join(
            yaml.safe_load((PROJECT / "ci/gitlab-ci.yml").read_text())[f"goldens:{job}"]["script"]
        )
    steps = yaml.safe_load((PROJECT / "action.yml").read_text())["runs"]["steps"]
    return next(step["run"] for step in steps if step.get("if") == f"inputs.mode == '{job}'")


@pytest.fixture
def run_job(repo, forge, tmp_path):
    repo.git("clone", "-q", "--bare", ".", str(tmp_path / "p.git"))
    repo.git("remote", "add", "origin", str(tmp_path / "p.git"))
    repo.git("config", f"url.{tmp_path}/.insteadOf", f"{forge.url}/g/")
    repo.git("fetch", "-q")
    env = {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "origin/main", "CI_PIPELINE_ID": "1"}
    env |= {"CI_SERVER_URL": forge.url, "CI_SERVER_HOST": "example.invalid"}
    env |= {"GITHUB_BASE_REF": "main", "RUNNER_TEMP": str(tmp_path), "RUN_ID": "1"}
    env |= {"ARGUMENTS": "--test=gpt/*\n--metric=lm loss\n"}
    return lambda job: repo.run(
        script(forge, job), program=["bash", "-eo", "pipefail", "-c"], env=env
    )


def test_review_comments_and_fails(repo, forge, run_job):
    repo.commit("Worsen", {GOLDEN: series(loss=2)})
    assert run_job("review").code == 1 and "regression" in forge.comments[0]["body"]


def test_refresh_opens_a_request(forge, run_job):
    forge.add_job("gpt/small", "h100", {NAME: json.dumps(series(loss=1.001))})
    assert run_job("refresh").code == 0 and len(forge.proposals) == 1


def test_the_gitlab_template_follows_gitlabs_schema(folder):
    arguments = ("--builtin-schema", "vendor.gitlab-ci", PROJECT / "ci/gitlab-ci.yml")
    assert folder.run(*arguments, program=["check-jsonschema"]).code == 0
