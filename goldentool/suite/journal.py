"""A record of an update under way, from which any later run can undo what it left half done."""

import json
import os
import shutil
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path

from goldentool.suite.git import Git, literal

FOLDER = "goldentool-update"
_NO_OBJECT = "0"


@dataclass(frozen=True)
class Original:
    path: str
    backup: str | None
    """The name of the copy. None for a file that did not exist."""
    index: str | None
    """Its mode and blob in the index."""
    written: list[str]
    """Digests of what the update may have written there."""
    folders: list[str]
    """Those that the update creates, innermost first."""


@dataclass(frozen=True)
class Journal:
    head: str | None
    originals: list[Original]
    worktree: str | None = None


def write_atomically(path: Path, content: bytes) -> None:
    """The file is wholly old or wholly new, whenever the process dies."""
    temporary = _temporary(path)
    try:
        temporary.unlink(missing_ok=True)
        with temporary.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def begin(git: Git, contents: Mapping[str, list[bytes]], worktree: Path | None = None) -> Journal:
    folder = _folder(git)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        staged = index_entries(git, list(contents))
        originals = []
        for number, (path, versions) in enumerate(contents.items()):
            file = git.top / path
            backup = str(number) if file.exists() else None
            if backup is not None:
                write_atomically(folder / backup, file.read_bytes())
            folders = [
                str(parent) for parent in Path(path).parents if not (git.top / parent).exists()
            ]
            digests = [sha256(version).hexdigest() for version in versions]
            originals.append(Original(path, backup, staged.get(path), digests, folders))
        journal = Journal(git.resolve("HEAD"), originals, str(worktree) if worktree else None)
        write_atomically(folder / "journal.json", json.dumps(asdict(journal)).encode())
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return journal


def pending(git: Git) -> Journal | None:
    try:
        data = json.loads((_folder(git) / "journal.json").read_bytes())
    except FileNotFoundError:
        return None
    return Journal(data["head"], [Original(**item) for item in data["originals"]], data["worktree"])


def finish(git: Git, journal: Journal) -> None:
    if journal.worktree is not None:
        git.ask("worktree", "remove", "--force", "--force", journal.worktree)
        shutil.rmtree(journal.worktree, ignore_errors=True)
    (_folder(git) / "journal.json").unlink(missing_ok=True)
    shutil.rmtree(_folder(git), ignore_errors=True)


def restore(git: Git, journal: Journal, touched: Collection[str] = ()) -> None:
    """Put back each golden that no commit has taken.

    A file that is not as the update wrote it is someone's edit, and is left alone. Only one that
    this process has just `touched` is put back anyway, since a hook may have changed it.
    """
    paths = [original.path for original in journal.originals]
    before, now = git.files(journal.head, paths), git.files(git.resolve("HEAD"), paths)
    staged = index_entries(git, paths)
    entries = []
    for original in journal.originals:
        file, wanted = git.top / original.path, original.index
        if file.parent.is_dir():
            _temporary(file).unlink(missing_ok=True)
        committed = now.get(original.path)
        digest = sha256(file.read_bytes()).hexdigest() if file.is_file() else None
        if committed != before.get(original.path):
            # git was killed between moving the branch and writing the index.
            if digest in original.written and committed is not None:
                mode = (wanted or "100644").split()[0]
                entries.append(f"{mode} {committed}\t{original.path}\0")
            continue
        if original.path not in touched and digest not in original.written:
            continue
        _put_back(git, original)
        if (current := staged.get(original.path)) != wanted:
            removal = f"0 {_NO_OBJECT * len((current or '').split()[-1])}" if current else ""
            entries.append(f"{wanted or removal}\t{original.path}\0")
    if entries:
        git.run("update-index", "-z", "--index-info", stdin="".join(entries))
    finish(git, journal)


def index_entries(git: Git, paths: list[str]) -> dict[str, str]:
    """`mode blob` by path."""
    lines = git.records("ls-files", "-s", "--", *literal(paths)) if paths else []
    return {line.partition("\t")[2]: " ".join(line.split()[:2]) for line in lines}


def _put_back(git: Git, original: Original) -> None:
    file = git.top / original.path
    if original.backup is not None:
        content = (_folder(git) / original.backup).read_bytes()
        if not file.is_file() or file.read_bytes() != content:
            write_atomically(file, content)
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        file.unlink()
    for folder in original.folders:
        with suppress(OSError):
            (git.top / folder).rmdir()


def _folder(git: Git) -> Path:
    return git.directory / FOLDER


def _temporary(path: Path) -> Path:
    return path.with_name(f".{path.name}.goldentool")
