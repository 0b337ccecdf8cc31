"""The jobs of Megatron-LM's real pipelines. Each builder takes a run of a stand-in."""

import json
import re
import struct

from tests.support.builders import log

EVENTS = "tensorboard/events.out.tfevents.1767261600.node"
LAST_SHORT_STEP = 4
_GOLDEN = re.compile(
    r"(?:.*/)?test_cases/(?P<test>[^/]+/[^/]+)/"
    r"(?P<name>golden_values_(?P<env>dev|lts)_dgx_(?P<gpu>[a-z0-9]+)\.json)"
)
_GITHUB_GPUS = ("h100", "gb200")
_UNIT_TESTS = [f"tests/unit_tests/part_{number}/**/*.py" for number in range(36)]
_HIDDEN_PROJECT = 404


def fill(run, repo, failing=None, uncompared=()):
    """Fill a run with every kind of job, for the goldens that `repo` has committed.

    A golden's job passes with the golden's own values, unless `failing` maps its path to others.
    A path in `uncompared` gets only a job that stops at step 4; on GitHub, naming every path gives
    a run under the label "Run tests". Returns the paths of the goldens that were compared.
    """
    failing, is_gitlab = failing or {}, run.forge.kind == "gitlab"
    run.forge.page_size = 100
    tracked = repo.git("ls-files").splitlines()
    compared = []
    for golden in filter(None, map(_GOLDEN.fullmatch, tracked)):
        path, test, env, gpu = golden[0], golden["test"], golden["env"], golden["gpu"]
        if not is_gitlab and (env != "dev" or gpu not in _GITHUB_GPUS):
            continue
        values = failing.get(path) or json.loads(repo.read(path))
        if path in uncompared:
            add_short_job(run, test, gpu, values, env)
            continue
        files = {golden["name"]: json.dumps(values), **leavings(values)}
        status = "failed" if path in failing else "success"
        if is_gitlab:
            run.add_job(test, gpu, files, status, env=env)
            if env == "dev" and gpu in _GITHUB_GPUS and _smoke(gpu) not in run.children:
                add_smoke_job(run, test, gpu, values)
                add_short_job(run, test, gpu, values)
        else:
            run.add_job(test, gpu, files, status, retry=not compared)
        compared.append(path)
    add_chores(run)
    if is_gitlab:
        add_placeholders(run)
        add_golden_export(run, {p: repo.read(p) for p in tracked if "test_cases/" in p})
        add_hidden_downstream(run)
    return compared


def add_short_job(run, test, gpu, values, env="dev", status="success"):
    """A test that stops at step 4: GitLab's integration job, or GitHub's under "Run tests"."""
    where = {"bridge": f"integration:run_{env}_dgx_{gpu}"} if run.forge.kind == "gitlab" else {}
    return run.add_job(test, gpu, leavings(values, LAST_SHORT_STEP), status, **where)


def add_smoke_job(pipeline, test, gpu, values, status="success"):
    files = leavings(values, LAST_SHORT_STEP)
    return pipeline.add_job(test, gpu, files, status, bridge=_smoke(gpu))


def add_placeholders(pipeline):
    """One in each functional child pipeline that has no test, so call this after the tests."""
    for env in ("dev", "lts"):
        for gpu in ("a100", "h100", "gb200"):
            child = pipeline.child(f"functional:run_{env}_dgx_{gpu}")
            if not child.jobs:
                stage = "empty-pipeline-placeholder"
                child.add_plain_job(f"{stage}-job", stage=stage)


def add_golden_export(pipeline, files=None):
    """The manual job whose archive is the whole `tests/` folder. Without files, nobody ran it."""
    name, status = "functional:x_download_golden_values", "success" if files else "manual"
    return pipeline.add_plain_job(name, files, status, allow_failure=True)


def add_hidden_downstream(pipeline):
    """A pipeline in another project, which answers 404 to the token."""
    url = f"{pipeline.forge.url}/other/project/-/pipelines/777"
    downstream = {"id": 777, "project_id": _HIDDEN_PROJECT, "status": "success", "web_url": url}
    pipeline.add_bridge("functional:run_nemo", downstream, allow_failure=True)


def add_chores(run, unit_tests="success"):
    """Builds, linting and unit tests: no goldens, but some archives. GitHub gets 44 jobs."""
    logs = {"logs/rank_0/stdout.log": "collected 120 items\n120 passed in 93.1s\n"}
    coverage = {"coverage.xml": "<coverage/>"}
    if run.forge.kind == "gitlab":
        run.add_plain_job("test:build_image", {"build.env": "IMAGE=1\n"}, stage="build")
        run.add_plain_job("test:linting_formatting", stage="test")
        run.add_plain_job("functional:configure", {"functional-test-job-dev-H100.yaml": "{}\n"})
        child = run.child("test:unit_tests_pyt(DEV)_mcore(latest)")
        for bucket in _UNIT_TESTS[:6]:
            child.add_plain_job(bucket, logs | coverage, unit_tests, stage="unit-tests")
        return
    for name in ("pre-flight", "linting", "build (aws)", "build (gcp)", "parse-tests", "coverage"):
        run.add_plain_job(name)
    for name in ("wait-in-queue", "merge-queue-notification"):
        run.add_plain_job(name, "skipped")
    for bucket in _UNIT_TESTS:
        job = run.add_plain_job(f"{bucket} - latest", unit_tests)
        run.upload(job, run.logs_name(bucket, job), logs)
        run.upload(job, f"coverage-unit-test-{run.id}-{job['id']}", coverage)


def leavings(values, last_step=None):
    """The events and the log that training leaves, whether or not it is compared afterwards."""
    points = [
        (int(step), tag, value)
        for tag, series in values.items()
        if isinstance(series, dict)
        for step, value in series.get("values", {}).items()
        if not isinstance(value, str) and (last_step is None or int(step) <= last_step)
    ]
    steps = sorted({step for step, _, _ in points})
    return {EVENTS: _events(sorted(points)), "logs/rank_0/stdout.log": log(steps)}


def _events(points):
    from tensorboardX.proto.event_pb2 import Event  # Slow to import, and few tests need it.
    from tensorboardX.record_writer import masked_crc32c

    def checked(data):
        return data + struct.pack("<I", masked_crc32c(data))

    events = [Event(file_version="brain.Event:2")]
    for step, tag, value in points:
        events.append(Event(step=step, summary={"value": [{"tag": tag, "simple_value": value}]}))
    records = (event.SerializeToString() for event in events)
    return b"".join(checked(struct.pack("<Q", len(data))) + checked(data) for data in records)


def _smoke(gpu):
    return f"functional:smoke-{gpu}"
