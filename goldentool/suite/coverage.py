"""What the test matrix says about each golden."""

from collections.abc import Iterator
from functools import cached_property

from goldentool.model.errors import FormatError, GoldentoolError
from goldentool.model.identity import Identity
from goldentool.model.report import Coverage
from goldentool.model.words import quote
from goldentool.profiles.matrix import Matrix, MatrixJob
from goldentool.profiles.profile import Profile
from goldentool.suite.case_rules import CaseRules
from goldentool.suite.catalog import Catalog
from goldentool.suite.paths import file_name, join
from goldentool.suite.trees import Tree


class Usage:
    def __init__(self, tree: Tree, profile: Profile, catalog: Catalog, cases: CaseRules) -> None:
        self._tree = tree
        self._profile = profile
        self._catalog = catalog
        self._cases = cases

    @cached_property
    def matrix(self) -> Matrix | None:
        """None where there are no recipes."""
        folder = self._profile.recipes_folder
        jobs: list[MatrixJob] = []
        for path in self._tree.below(folder) if folder else ():
            try:
                jobs += self._profile.parse_recipe(path, self._tree.raw(path) or b"")
            except (FormatError, OSError) as error:
                raise GoldentoolError(f"Cannot read the recipe {path}. {error} Mend it.") from error
        return Matrix(jobs, self._catalog.test_folders) if jobs else None

    @cached_property
    def idle_mentions(self) -> dict[str, str]:
        """The recipe in which each word stands without giving a job, as in a comment."""
        folder = self._profile.recipes_folder
        return {
            word: path
            for path in (self._tree.below(folder) if folder else ())
            for word in self._profile.idle_mentions(path, self._tree.raw(path) or b"")
        }

    @cached_property
    def typos(self) -> dict[str, str]:
        """For each test that a recipe seems to mean but misspells, a sentence that says how."""
        if self.matrix is None:
            return {}
        from difflib import get_close_matches

        typos = {}
        platforms = {name for names in self._catalog.platforms.values() for name in names}
        environments = {i.env for tests in self._catalog.by_test.values() for _, i in tests}
        for test, jobs in self.matrix.by_test.items():
            for job in jobs:
                unknown = {job.platform} - platforms or {job.env} - environments
                if unknown:
                    typos[test] = (
                        f"{quote(job.recipe)} runs {quote(job.case)} on {quote(unknown.pop())}, "
                        "which no golden's name has."
                    )
        by_case: dict[str, list[str]] = {}
        for test in self._catalog.test_folders.keys() - self.matrix.by_test.keys():
            by_case.setdefault(file_name(test), []).append(test)
        for job in self.matrix.without_test:
            for near in get_close_matches(job.case, by_case, n=1, cutoff=0.9):
                sentence = f"{quote(job.recipe)} names {quote(job.case)}, which is no test."
                typos |= dict.fromkeys(by_case[near], f"{sentence} Is {quote(near)} meant?")
        return typos

    def coverage(self, path: str, identity: Identity) -> Coverage | None:
        """None where there is no matrix, or it does not speak of such files."""
        if self.matrix is None or self._catalog.has_parts(path):
            return None
        if identity.resumed:
            return "resume-copy"
        if jobs := self.matrix.jobs_for(identity):
            return "used" if any(job.active for job in jobs) else "quarantined"
        # No public recipe lists the release tests.
        return "release" if self._cases.config(path).release else "unreferenced"

    def may_be_used(self, path: str, identity: Identity) -> bool:
        """Whether CI compares with this golden, or nothing says that it does not."""
        return not identity.resumed and self.coverage(path, identity) in (None, "used", "release")

    def missing(self) -> Iterator[str]:
        """The goldens that an active job compares with, and that do not exist."""
        present = set(self._catalog.goldens)
        for test, jobs in self.matrix.by_test.items() if self.matrix else ():
            for name in dict.fromkeys(job.golden for job in jobs if job.active):
                path = join(self._catalog.test_folders[test], name)
                config = self._cases.config(path)
                if path not in present and config.present and not config.skipped:
                    yield path
