"""A tree of goldens: where it is, what it holds, and the rules of each test."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path, PurePosixPath

from goldentool.checks.rules import Rulebook
from goldentool.model.errors import FormatError, GoldentoolError
from goldentool.model.finding import Finding, finding
from goldentool.model.golden import Golden
from goldentool.model.identity import Identity
from goldentool.model.rule import CaseConfig
from goldentool.model.words import quote
from goldentool.suite import matrix
from goldentool.suite.case_config import CASE_CONFIG, parse_case_config
from goldentool.suite.config import Config, find_config, load_config
from goldentool.suite.git import Git, find_top
from goldentool.suite.naming import BASELINE, SUFFIXES
from goldentool.suite.trees import CommitTree, OverlayTree, Tree, WorkingTree

DEFAULT_ROOTS = ("tests/functional_tests/test_cases", "test_cases")
SERVING_ROOT = "tests/performance_tests/test_cases"
PathLike = str | os.PathLike[str]


class Suite:
    """Paths are strings as reports show them: from the repository's top, else from here."""

    def __init__(
        self, base: Path, root: str | None, config: Config, git: Git | None, tree: Tree
    ) -> None:
        self.base = base
        self.config = config
        self.tree = tree
        self.known_root = root
        self.repository = git
        self._case_configs: dict[str, tuple[CaseConfig, str | None]] = {}

    def at(self, commit: str) -> "Suite":
        tree = CommitTree(self.git, commit, self.config.reading)
        root = self.known_root or next((r for r in DEFAULT_ROOTS if tree.below(r)), None)
        return Suite(self.base, root, self.config, self.repository, tree)

    def overlaid(self, commit: str, paths: set[str]) -> "Suite":
        """This suite, but with some files as another commit has them."""
        tree = OverlayTree(self.tree, CommitTree(self.git, commit, self.config.reading), paths)
        return Suite(self.base, self.known_root, self.config, self.repository, tree)

    @property
    def root(self) -> str:
        if self.known_root is None:
            raise GoldentoolError(
                f"No goldens here: neither {' nor '.join(DEFAULT_ROOTS)} exists. "
                "Go to your repository, pass --root, or run `goldentool init`."
            )
        return self.known_root

    @property
    def git(self) -> Git:
        if self.repository is None:
            raise GoldentoolError(
                "This needs a git repository, and the goldens are in none. Go to your checkout."
            )
        return self.repository

    def name(self, path: PathLike) -> str:
        return _name(Path(path), self.base)

    @cached_property
    def goldens(self) -> list[str]:
        """Empty without a root. A command that needs one asks for `root`, which says so."""
        return self.goldens_below(self.root) if self.known_root else []

    def goldens_below(self, folder: str) -> list[str]:
        files = self.tree.below(folder)
        naming = self.config.naming
        named = [path for path in files if naming.is_golden(path.rpartition("/")[2])]
        if named or naming.pattern or any(path.endswith(CASE_CONFIG) for path in files):
            return named
        return [path for path in files if path.endswith(SUFFIXES)]

    @cached_property
    def baselines(self) -> list[str]:
        """Serving baselines. Megatron-LM keeps them in a tree of their own."""
        elsewhere = (
            self.tree.below(SERVING_ROOT) if self.known_root in (None, DEFAULT_ROOTS[0]) else []
        )
        return [path for path in (*self.goldens, *elsewhere) if path.rpartition("/")[2] == BASELINE]

    @cached_property
    def all_goldens(self) -> list[str]:
        return list(dict.fromkeys([*self.goldens, *self.baselines]))

    def folder_of(self, path: str) -> str:
        """The root that a golden lies in or, for one named outside it, its own folder."""
        for root in filter(None, (self.known_root, SERVING_ROOT)):
            if root == "." or path.startswith(root + "/"):
                return root
        return path.rpartition("/")[0] or "."

    @cached_property
    def test_folders(self) -> set[str]:
        """The ids of the folders that hold a golden or a test's config."""
        paths = (*self.goldens, *self.case_config_files)
        return {self.below_root(path).parent.as_posix() for path in paths}

    @cached_property
    def case_config_files(self) -> list[str]:
        files = self.tree.below(self.root) if self.known_root else []
        return [path for path in files if path.endswith(CASE_CONFIG)]

    @cached_property
    def platforms(self) -> dict[str | None, set[str]]:
        """By GPU, as the goldens' names spell them."""
        platforms: dict[str | None, set[str]] = {}
        for identity in map(self.identify, self.goldens):
            platforms.setdefault(identity.gpu, set()).add(identity.platform or "")
        return platforms

    def below_root(self, path: str) -> PurePosixPath:
        """A file outside the root counts from a `test_cases` above it, else from its folder."""
        if self.known_root == "." and not path.startswith(("/", "../")):
            return PurePosixPath(path)
        if self.known_root and path.startswith(self.known_root + "/"):
            return PurePosixPath(path[len(self.known_root) + 1 :])
        parts = PurePosixPath(os.path.abspath(self.base / path)).parts  # noqa: PTH100
        if "test_cases" in parts[:-2]:
            return PurePosixPath(*parts[len(parts) - parts[::-1].index("test_cases") :])
        return PurePosixPath(*parts[-1 if self.config.naming.names_test(parts[-1]) else -2 :])

    def identify(self, path: str) -> Identity:
        return self.config.naming.identify(self.below_root(path))

    def case_config(self, path: str) -> CaseConfig:
        """The config of the test that a golden belongs to."""
        return self._case_config(path)[0]

    def config_problems(self, path: str) -> list[Finding]:
        problem = self._case_config(path)[1]
        return [finding("config-unreadable", problem)] if problem else []

    def rules(self, path: str, identity: Identity, golden: Golden) -> Rulebook:
        return Rulebook(golden, self.case_config(path), self.config.overrides(identity))

    @cached_property
    def uses_precision_marker(self) -> bool:
        return any(b'"value_precision"' in self._readable(path) for path in self.goldens)

    @cached_property
    def matrix(self) -> dict[matrix.Job, bool] | None:
        """CI's jobs, and whether each is active. None where there are no recipes."""
        jobs: list[tuple[matrix.Job, bool]] = []
        for path in self.tree.below(matrix.RECIPES):
            try:
                if path.endswith((".yaml", ".yml")):
                    jobs += matrix.parse_recipe(self._readable(path))
            except FormatError as error:
                raise GoldentoolError(f"Cannot read the recipe {path}. {error} Mend it.") from error
        return matrix.merge_jobs(jobs) or None

    def _readable(self, path: str) -> bytes:
        try:
            return self.tree.raw(path) or b""
        except OSError:
            return b""

    def _case_config(self, path: str) -> tuple[CaseConfig, str | None]:
        file = "/".join([*path.split("/")[:-1], CASE_CONFIG])
        if file not in self._case_configs:
            try:
                raw = self.tree.raw(file)
                config = CaseConfig() if raw is None else parse_case_config(raw)
                self._case_configs[file] = config, None
            except (FormatError, OSError) as error:
                problem = f"Cannot read {quote(file)}, so the rules are unknown. {error} Mend it."
                self._case_configs[file] = CaseConfig(), problem
        return self._case_configs[file]


@contextmanager
def open_suite(
    root: PathLike | None = None, config: PathLike | None = None, near: PathLike | None = None
) -> Iterator[Suite]:
    """Find the suite from the current folder, or from the goldens that the user named."""
    here = Path.cwd()
    anchor = Path(root or near or here).resolve()
    top = find_top(anchor)
    folders = _upwards(here, find_top(here))
    if config is not None:
        settings = load_config(Path(config))
    else:
        nearby = _upwards(anchor, top) if top and top != find_top(here) else []
        settings = find_config([*nearby, *folders])
    chosen = Path(root) if root is not None else settings.root
    if chosen is not None and near is None:
        top = find_top(chosen.resolve())
    if chosen is not None and not chosen.is_dir() and not (top and root is None):
        raise GoldentoolError(f"The root {chosen} is not a folder. Check --root or the config.")
    if chosen is None:
        starts = [top, *_upwards(anchor, top)] if top else _upwards(here, None)
        candidates = (start / name for start in starts for name in DEFAULT_ROOTS)
        chosen = next((folder for folder in candidates if folder.is_dir()), None)
    base, git = top or here, Git(top) if top else None
    try:
        name = _name(chosen.resolve(), base) if chosen else None
        yield Suite(base, name, settings, git, WorkingTree(base, settings.reading))
    finally:
        if git is not None:
            git.close()


def _upwards(start: Path, top: Path | None) -> list[Path]:
    """Up to the repository's top. Outside git, only to a folder that holds `start` in its root."""
    folders = [start, *start.parents]
    if top is not None:
        return folders[: folders.index(top) + 1]
    return [
        f for f in folders if f == start or any(start.is_relative_to(f / r) for r in DEFAULT_ROOTS)
    ]


def _name(path: Path, base: Path) -> str:
    # The file itself stays unresolved: a link to a golden is not that golden.
    absolute = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return Path(os.path.relpath(absolute, base)).as_posix()
