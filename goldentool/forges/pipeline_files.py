"""Turn a pipeline, run or job on a forge into the files of a run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from goldentool.forges.address import ForgeOptions, RunRef, parse_run, resolve
from goldentool.forges.forge import Artifact, Job
from goldentool.model.report import AbsentJob
from goldentool.runs.entry import Entry
from goldentool.runs.source import Listing, Wanted

Delivery = tuple[Job, list[Entry]]
# Forges answer 404 to both.
_GONE = "its artifact has expired, or the token may not read it"


@dataclass(frozen=True)
class PipelineFiles:
    """The source for `gitlab:ID`, `github:ID` and their URLs."""

    options: ForgeOptions
    failed_only: bool = False

    def __call__(self, run: str, wanted: Wanted) -> Listing | None:
        reference = parse_run(run)
        if reference is None:
            return None
        return _Fetcher(wanted, self.options, self.failed_only).fetch(reference)


class _Fetcher:
    def __init__(self, wanted: Wanted, options: ForgeOptions, failed_only: bool) -> None:
        self.suite, self.select = wanted.suite, wanted.select
        self.collector, self.progress = wanted.collector, wanted.progress
        self.options, self.failed_only = options, failed_only

    def fetch(self, run: RunRef) -> Listing:
        # These need the `forge` extra, which a local run does without.
        from goldentool.forges.connect import connect
        from goldentool.forges.downloads import download_all

        with connect(resolve(self.options, self.suite.repository, run)) as forge:
            jobs = [job for job in forge.jobs(run.kind, run.number) if self._is_wanted(job)]
            artifacts = [job.artifact for job in jobs if job.artifact]
            files = download_all(
                forge.http,
                artifacts,
                self.suite.config.limits,
                lambda done: self.progress("Downloading", done, len(artifacts)),
            )
        delivered, absent = [], []
        for job in jobs:
            if job.artifact and (file := files[job.artifact]):
                name = job.artifact.name
                entries = self.collector.artifact(file, name, job.source, job.identity)
                delivered.append((job.artifact.order, job, entries))
            else:
                absent.append(AbsentJob(job.name, job.absence or _GONE))
        delivered.sort(key=lambda item: item[0], reverse=True)
        latest = list(self._latest([item[1:] for item in delivered]))
        return Listing(
            [entry for _, entries in latest for entry in entries],
            [*absent, *_shortfalls([job for job, _ in latest], jobs, files)],
            {job.name: entries for job, entries in latest if job.failed},
        )

    def _is_wanted(self, job: Job) -> bool:
        if self.failed_only and job.passed:  # One that has not ended may yet fail.
            return False
        if job.identity is None or not self.select:
            return True
        tests = self._tests_named(job.identity.test)
        return any(self.select.may_accept(replace(job.identity, test=test)) for test in tests)

    def _tests_named(self, name: str) -> list[str]:
        """The tests that a job's name could stand for. An empty name could be any."""
        suite, goldens = self.suite, self.suite.catalog.goldens
        if not goldens or suite.profile.naming.names_test(goldens[0].rpartition("/")[2]):
            return [""]
        if name in suite.catalog.test_folders:
            return [name]
        case = name.rpartition("/")[2]
        return [t for t in suite.catalog.test_folders if t.rpartition("/")[2] == case] or [name]

    def _latest(self, newest_first: list[Delivery]) -> Iterator[Delivery]:
        """GitHub keeps the artifacts of earlier attempts, and may not say which they are."""
        seen: dict[object, list[set[tuple[str, ...]]]] = {}
        naming = self.suite.profile.naming
        for job, entries in newest_first:
            files = {e.inner[1:] for e in entries if naming.is_golden(naming.golden_name(e.name))}
            newer = seen.setdefault(job.identity or job.name, [])
            mended = job.passed or sum(map(bool, newer)) >= job.namesakes
            if not (any(files & other for other in newer) or (any(newer) and not files and mended)):
                newer.append(files)
                yield job, entries


def _shortfalls(
    kept: list[Job], jobs: list[Job], files: Mapping[Artifact, Path | None]
) -> Iterator[AbsentJob]:
    """Two attempts on one GPU must not pass for a result from each of two."""
    listed = (job for job in jobs if job.absence or not (job.artifact and files[job.artifact]))
    explained = {job.identity for job in listed}
    for identity, found in Counter(job.identity for job in kept).items():
        expected = max(job.namesakes for job in kept if job.identity == identity)
        if identity is not None and identity not in explained and found < expected:
            reason = f"no artifact from {expected - found} of its {expected} jobs"
            yield AbsentJob(identity.test, reason)
