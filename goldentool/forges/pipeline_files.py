"""Turn a pipeline, run or job on a forge into the files of a run."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from goldentool.forges.address import ForgeOptions, RunRef, resolve
from goldentool.forges.connect import connect
from goldentool.forges.downloads import download_all
from goldentool.forges.forge import Artifact, Job
from goldentool.model.progress import Progress
from goldentool.model.report import AbsentJob
from goldentool.model.selection import Selection
from goldentool.runs.collect import Collector, Listing
from goldentool.runs.entry import Entry
from goldentool.suite.naming import golden_name
from goldentool.suite.suite import Suite

Delivery = tuple[Job, list[Entry]]
# Forges answer 404 to both.
_GONE = "its artifact has expired, or the token may not read it"


@dataclass(frozen=True)
class Fetcher:
    suite: Suite
    select: Selection
    options: ForgeOptions
    failed_only: bool
    collector: Collector
    progress: Progress

    def fetch(self, run: RunRef) -> Listing:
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
        suite, goldens = self.suite, self.suite.goldens
        if not goldens or suite.config.naming.names_test(goldens[0].rpartition("/")[2]):
            return [""]
        if name in suite.test_folders:
            return [name]
        case = name.rpartition("/")[2]
        return [t for t in suite.test_folders if t.rpartition("/")[2] == case] or [name]

    def _latest(self, newest_first: list[Delivery]) -> Iterator[Delivery]:
        """GitHub keeps the artifacts of earlier attempts, and may not say which they are."""
        seen: dict[object, list[set[tuple[str, ...]]]] = {}
        is_golden = self.suite.config.naming.is_golden
        for job, entries in newest_first:
            files = {e.inner[1:] for e in entries if is_golden(golden_name(e.name))}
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
