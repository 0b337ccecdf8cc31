"""Match each file of a run to its golden."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import PurePosixPath

from goldentool.formats.options import ReadOptions
from goldentool.model.errors import GoldentoolError
from goldentool.model.identity import Identity
from goldentool.model.selection import Selection
from goldentool.model.words import quote, quoted
from goldentool.runs.entry import Entry, Output, raw_output
from goldentool.runs.layouts import Location, TestIndex, latest_attempts
from goldentool.runs.loading import read_entry
from goldentool.suite.naming import BASELINE, first_half_name, golden_name, gpu_in
from goldentool.suite.suite import Suite


@dataclass(frozen=True)
class Match:
    path: str
    identity: Identity
    outputs: list[Output] = field(default_factory=list)
    """Several are repeats."""
    problem: str | None = None
    """Why `path` is only a best description, and no golden to compare with or write."""
    is_new: bool = False


class Matcher:
    def __init__(self, suite: Suite, selection: Selection, golden: str | None = None) -> None:
        self._suite = suite
        self._selection = selection
        self._golden = golden

    def match(self, runs: Iterable[list[Entry]]) -> list[Match]:
        merged: dict[tuple[str, str | None], Match] = {}
        for entries in runs:
            matches = self._forced(entries, self._golden) if self._golden else self._run(entries)
            for match in matches:
                known = merged.setdefault((match.path, match.problem), match)
                if known is not match:
                    known.outputs.extend(match.outputs)
        return sorted(merged.values(), key=lambda match: match.path)

    @cached_property
    def _goldens(self) -> dict[str, Identity]:
        suite = self._suite
        paths = suite.all_goldens or suite.goldens_below(suite.root)
        return {path: suite.identify(path) for path in paths}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        by_name: dict[str, list[str]] = {}
        for path in self._goldens:
            by_name.setdefault(path.rpartition("/")[2], []).append(path)
        return by_name

    @cached_property
    def _folders(self) -> dict[str, str]:
        """Each test folder's path, by its id."""
        suite = self._suite
        folders = {suite.identify(p).test: p.rpartition("/")[0] for p in suite.baselines}
        return folders | {test: _join(suite.root, test) for test in suite.test_folders}

    @cached_property
    def _index(self) -> TestIndex:
        return TestIndex(self._folders.keys())

    def _run(self, entries: list[Entry]) -> Iterator[Match]:
        located = {entry: self._index.locate(entry) for entry in latest_attempts(entries)}
        files = [entry for entry in located if self._is_golden(entry, located[entry])]
        by_place = {(entry.folders, golden_name(entry.name)): entry for entry in files}
        supplied: dict[str | None, dict[str, bool]] = {}
        for entry in files:
            name, location = golden_name(entry.name), located[entry]
            half = first_half_name(name)
            output = Output(
                (entry,), first_half=by_place.get((entry.folders, half)) if half != name else None
            )
            match = replace(self._by_file_name(entry, location, name), outputs=[output])
            supplied.setdefault(location.case, {})[match.path] = location.retry
            yield match

        # Logs and events count only for a job that left no golden file.
        covered = {entry.folders[:end] for entry in files for end in range(len(entry.folders) + 1)}
        jobs: dict[tuple[str, ...], list[Entry]] = {}
        for entry, location in located.items():
            if entry.problem:
                match = self._by_job(entry, location)
                problem = match.problem and f"{quote(entry.label)}: {entry.problem}"
                yield replace(match, outputs=[Output((entry,))], problem=problem)
            elif entry.kind != "file" and location.job not in covered:
                jobs.setdefault(location.job, []).append(entry)
        if not files and not jobs and len(entries) == 1 and not entries[0].problem:
            jobs[()] = entries  # A run of one file is meant, whatever its name.
        for members in jobs.values():
            location = located[members[0]]
            others = supplied.get(location.case, {}) if location.case else {}
            if location.retry or not any(others.values()):  # Else a retry has mended this crash.
                match = self._by_job(members[0], location, others)
                yield replace(match, outputs=[raw_output(members)])

    def _is_golden(self, entry: Entry, location: Location) -> bool:
        name = golden_name(entry.name)
        if entry.problem or (entry.kind != "file" and name not in self._by_name):
            return False
        if name == BASELINE and entry.name != BASELINE:  # Many tools write a `results.json`.
            serving = {self._goldens[path].test for path in self._suite.baselines}
            unplaced = not location.tests and location.case is None
            return (
                bool(serving) and _looks_like_serving(entry)
                if unplaced
                else not serving.isdisjoint(location.tests)
            )
        in_bridge_folder = entry.folders[-1:] == ("golden_values",) and name.endswith(".json")
        return (
            self._suite.config.naming.is_golden(name) or name in self._by_name or in_bridge_folder
        )

    def _by_file_name(self, entry: Entry, location: Location, name: str) -> Match:
        name = next((known for known in (name, name.lower()) if known in self._by_name), name)
        if location.tests:
            return self._one_of([_join(self._folders[t], name) for t in location.tests], entry)
        telling = self._suite.config.naming.names_test(name)
        alone = len(entry.inner) == 1 and location.case is None
        if name in self._by_name and (telling or alone or name == BASELINE):
            return self._one_of(self._by_name[name], entry)
        folders = self._index.mirrored(entry)
        if telling:
            folders = tuple(folder for folder in folders if folder != "golden_values")
            folders = folders if "/".join(folders) in self._folders else ()
        elif alone and (tests := self._selected_folders()):
            return self._one_of([_join(self._folders[test], name) for test in tests], entry)
        elif location.case is not None or not folders:
            test = entry.job.test if entry.job else location.case or "?"
            identity = replace(self._suite.config.naming.identify(PurePosixPath(name)), test=test)
            problem = (
                f"No test folder fits {quote(entry.label)}. Check out the branch that has the "
                "test, or name the golden with --test or --golden."
            )
            return Match(f"{test}/{name}", identity, problem=problem, is_new=True)
        path = _join(self._suite.root, *folders, name)
        return Match(path, self._suite.identify(path))

    def _selected_folders(self) -> list[str]:
        by_test = Selection(test=self._selection.test)
        return [test for test in self._folders if by_test and by_test.accepts(Identity(test))]

    def _by_job(self, entry: Entry, location: Location, supplied: Collection[str] = ()) -> Match:
        """Events and logs have no telling name, so the folders and selectors must do.

        Other artifacts of the case have `supplied` some goldens. A retry is one of those again,
        and a first attempt is another GPU's.
        """
        names = "/".join((*location.job[-1:], *entry.folders[len(location.job) :], entry.name))
        job = entry.job or Identity("")
        hints = Selection(gpu=job.gpu or gpu_in(names), env=job.env or location.env)
        candidates = [
            path
            for path, identity in self._goldens.items()
            if not identity.resumed
            and (identity.test in location.tests or not (location.tests or location.case))
        ]
        hinted = [path for path in candidates if hints.accepts(self._goldens[path])]
        # A job's own GPU is certain. One in a folder's name may just be part of the test's.
        candidates = hinted if hinted or job.gpu else candidates
        candidates = [p for p in candidates if (p in supplied) == location.retry] or candidates
        if not candidates:
            test = next(iter(location.tests), job.test or location.case or "?")
            problem = (
                f"No golden fits {quote(entry.label)}. For a new test, write one with "
                "`goldentool extract`."
            )
            identity = replace(job, test=test)
            return Match(self._folders.get(test, test), identity, problem=problem, is_new=True)
        return self._one_of(candidates, entry)

    def _one_of(self, paths: list[str], entry: Entry) -> Match:
        identities = {path: self._goldens.get(path) or self._suite.identify(path) for path in paths}
        chosen = [path for path in paths if self._selection.accepts(identities[path])]
        chosen = chosen or [p for p in paths if self._selection.may_accept(identities[p])]
        if len(chosen) <= 1:
            path = (chosen or paths)[0]
            return Match(path, identities[path])
        problem = (
            f"{quote(entry.label)} is ambiguous: it could belong to {quoted(chosen, 8)}. "
            "Choose with --test, --gpu and --env, or name the file with --golden."
        )
        values = {key: {vars(identities[p])[key] for p in chosen} for key in ("test", "gpu", "env")}
        common = {key: found.pop() for key, found in values.items() if len(found) == 1}
        identity = Identity(common.get("test", "?"), common.get("gpu"), common.get("env"))
        return Match(self._folders.get(identity.test, entry.label), identity, problem=problem)

    def _forced(self, entries: list[Entry], golden: str) -> Iterator[Match]:
        """With `--golden`, find the one output in the run that is meant."""
        identity = self._suite.identify(golden)
        entries = latest_attempts(entries)
        name = golden.rpartition("/")[2]
        files = [entry for entry in entries if entry.kind == "file" and not entry.problem]
        named = [entry for entry in files if golden_name(entry.name) == name]
        index = TestIndex([identity.test])
        own = [entry for entry in named if index.locate(entry).tests]
        usual = [e for e in files if self._suite.config.naming.is_golden(golden_name(e.name))]
        raw = [entry for entry in entries if entry.kind != "file"]
        if not (chosen := own or named or usual or ([] if raw else files or entries)):
            yield from [Match(golden, identity, [raw_output(raw)])] if raw else ()
        elif len(chosen) > 1 and not own:
            raise GoldentoolError(
                f"The run is ambiguous: {quoted(e.label for e in chosen)} could each be meant for "
                f"{golden}. Name one of them as the run."
            )
        else:
            yield Match(golden, identity, [Output((entry,)) for entry in chosen])


def _looks_like_serving(entry: Entry) -> bool:
    golden = read_entry(entry, ReadOptions()).golden
    return golden is not None and golden.format == "serving"


def _join(*parts: str) -> str:
    return PurePosixPath(*parts).as_posix()
