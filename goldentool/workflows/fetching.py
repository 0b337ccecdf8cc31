"""Turn a pipeline, run or job on a forge into the files of a run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from goldentool.forges.address import ForgeOptions, RunRef, resolve
from goldentool.forges.connect import connect
from goldentool.forges.downloads import download_all
from goldentool.forges.forge import Job
from goldentool.model.report import AbsentJob
from goldentool.runs.collect import Collector
from goldentool.runs.entry import Entry
from goldentool.suite.naming import golden_name
from goldentool.suite.selectors import Selection
from goldentool.suite.suite import Suite
from goldentool.workflows.progress import Progress


@dataclass(frozen=True)
class Fetcher:
    suite: Suite
    select: Selection
    options: ForgeOptions
    failed_only: bool
    collector: Collector
    progress: Progress

    def fetch(self, run: RunRef) -> tuple[list[Entry], list[AbsentJob]]:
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
                absent.append(AbsentJob(job.name, job.absence or "its artifact has expired"))
        delivered.sort(key=lambda item: item[0], reverse=True)
        return list(self._latest([item[1:] for item in delivered])), absent

    def _is_wanted(self, job: Job) -> bool:
        # A job that is still running may yet fail.
        if self.failed_only and not job.failed and "running" not in (job.absence or ""):
            return False
        if job.identity is None or not self.select:
            return True
        tests = self._tests_named(job.identity.test)
        return any(self.select.may_accept(replace(job.identity, test=test)) for test in tests)

    def _tests_named(self, name: str) -> list[str]:
        """The tests that a job's name could stand for. An empty name could be any."""
        suite = self.suite
        goldens = suite.goldens if suite.known_root else []
        if not goldens or suite.config.naming.names_test(goldens[0].rpartition("/")[2]):
            return [""]
        if name in suite.test_folders:
            return [name]
        case = name.rpartition("/")[2]
        return [t for t in suite.test_folders if t.rpartition("/")[2] == case] or [name]

    def _latest(self, newest_first: list[tuple[Job, list[Entry]]]) -> Iterator[Entry]:
        """GitHub keeps the artifacts of earlier attempts, and does not say which they are."""
        seen: dict[object, set[tuple[str, ...]]] = {}
        is_golden = self.suite.config.naming.is_golden
        for job, entries in newest_first:
            files = {e.inner[1:] for e in entries if is_golden(golden_name(e.name))}
            newer = seen.setdefault(job.identity or job.name, set())
            mended_crash = newer and not files and not job.failed
            if not (files & newer or mended_crash):
                newer |= files
                yield from entries
