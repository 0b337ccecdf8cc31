"""Look at a repository, and propose a config and a pre-commit entry."""

import json
import re
from collections import Counter
from dataclasses import replace
from os.path import commonpath
from pathlib import PurePosixPath

from goldentool.formats.document import Document
from goldentool.model.errors import GoldentoolError
from goldentool.model.report import Report
from goldentool.model.words import count, quote
from goldentool.suite.config import CONFIG_NAME
from goldentool.suite.naming import SUFFIXES, Naming, is_megatron_name
from goldentool.suite.suite import DEFAULT_ROOTS, PathLike, Suite, open_suite

_TELLING_FOLDER = re.compile("golden|baseline|expected|loss|reference|test_cases", re.IGNORECASE)
_MEGATRON_NAMES = r"(golden_values[^/]*|baseline_values)\.json"
_MOST_FILES_READ = 2000
_HOOK = """\
- repo: local
  hooks:
    - id: goldentool-validate
      name: Validate golden values
      entry: goldentool-validate
      language: system
      require_serial: true
      files: {files}
"""


def init(*, write: bool = False, root: PathLike | None = None) -> Report:
    """With `write`, create `goldentool.toml`, unless there is a config already."""
    with open_suite(root) as suite:
        goldens = _find_goldens(suite, suite.known_root or ".") or _find_goldens(suite, ".")
        if not goldens:
            raise GoldentoolError(
                "No goldens found: no JSON, JSON Lines, CSV, TSV or text file here has values by "
                "step. Pass --root, or write a first golden with `goldentool extract`."
            )
        megatron = all(is_megatron_name(path.name) for path in goldens)
        folder = suite.root if root or suite.config.root else _root(goldens, megatron)
        pattern = None if megatron else _pattern(goldens)
        notices = [f"Found {count(len(goldens), 'golden')} in {quote(folder)}."]
        proposal = _config(folder, pattern)
        report = Report(command="init", proposed_hook=_hook(folder, pattern))
        if suite.config.path is not None:
            notices.append(f"{quote(suite.name(suite.config.path))} exists, and stays as it is.")
        elif megatron and folder in DEFAULT_ROOTS:
            notices.append("This layout needs no config.")
            proposal = None
        elif write:
            with (suite.base / CONFIG_NAME).open("x", encoding="utf-8") as file:
                file.write(proposal or "")
            report = replace(report, written=True)
    waiting = proposal and not report.written and suite.config.path is None
    next_command = "goldentool init --write" if waiting else "goldentool validate"
    return replace(
        report, proposed_config=proposal, notices=tuple(notices), next_command=next_command
    )


def _find_goldens(suite: Suite, folder: str) -> list[PurePosixPath]:
    files = [PurePosixPath(path) for path in suite.tree.below(folder) if path.endswith(SUFFIXES)]
    files = [path for path in files if not {"node_modules", "site-packages"} & {*path.parts}]
    if named := [path for path in files if is_megatron_name(path.name)]:
        return named
    telling = [path for path in files if _TELLING_FOLDER.search(str(path))]
    for candidates in (telling, files):
        readable = candidates[:_MOST_FILES_READ]
        if found := [path for path in readable if _has_steps(suite.tree.document(str(path)))]:
            return found
    return []


def _has_steps(document: Document | None) -> bool:
    return bool(document and document.golden and len(document.golden.longest) > 1)


def _root(goldens: list[PurePosixPath], megatron: bool) -> str:
    common = PurePosixPath(commonpath([path.parent for path in goldens]))
    for folder in (common, *common.parents):
        if folder.name == "test_cases":
            return str(folder)
    # With Megatron-LM's names the folder is the test's name, so it must lie below the root.
    return str(common.parent if megatron and common in (p.parent for p in goldens) else common)


def _pattern(goldens: list[PurePosixPath]) -> str:
    identities = [Naming().identify(PurePosixPath(path.name)) for path in goldens]
    suffixes = Counter(path.suffix for path in goldens)
    suffix = next(iter(suffixes)) if len(suffixes) == 1 else ".*"
    fields = ["{test}"]
    if all(identity.gpu for identity in identities):
        fields += ["{gpu}", *["{dtype}"] * all(identity.dtype for identity in identities)]
    elif all(re.search("_(cuda|rocm|xpu|cpu)$", path.stem) for path in goldens):
        fields = ["{test}", "{gpu}"]
    pattern = "_".join(fields) + suffix
    fits = Naming.from_template(pattern).is_golden
    return pattern if all(fits(path.name) for path in goldens) else "{test}" + suffix


def _config(folder: str, pattern: str | None) -> str | None:
    settings = {"root": folder, "pattern": pattern}
    return "".join(f"{k} = {json.dumps(v, ensure_ascii=False)}\n" for k, v in settings.items() if v)


def _hook(folder: str, pattern: str | None) -> str:
    start = "^" if folder == "." else f"^{re.escape(folder)}/"
    endings = "|".join(s[1:] for s in SUFFIXES if pattern and pattern.endswith((s, "*")))
    names = rf".*\.({endings})" if pattern else f"(.*/)?{_MEGATRON_NAMES}"
    return _HOOK.format(files="'" + f"{start}{names}$".replace("'", "''") + "'")
