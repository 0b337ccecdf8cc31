"""Run git, and read what a repository holds."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen, TimeoutExpired
from typing import Any

from goldentool.model.errors import GoldentoolError


class GitError(GoldentoolError):
    def __init__(self, command: str, output: str) -> None:
        super().__init__(f"git {command} failed:\n{output}")


@dataclass(frozen=True)
class FileChange:
    """`old_path` is None for an added file, and `path` for a deleted one."""

    old_path: str | None
    path: str | None
    blob: str


def find_top(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


class Git:
    """One work tree. Paths are relative to its top, and never patterns."""

    def __init__(self, top: Path) -> None:
        self.top = top
        self._batch: Any = None

    def close(self) -> None:
        if self._batch is not None:
            self._batch.communicate()
            self._batch = None

    @property
    def directory(self) -> Path:
        """This work tree's own git directory."""
        marker = self.top / ".git"
        if marker.is_dir():
            return marker
        return self.top / os.fsdecode(marker.read_bytes()).removeprefix("gitdir:").strip()

    def run(
        self,
        *arguments: str,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> str:
        handle = self._start(arguments, env or {})
        process: Popen[bytes] = handle.proc
        try:
            out, errors = process.communicate(stdin.encode(errors="surrogateescape"), timeout)
        except (KeyboardInterrupt, TimeoutExpired) as error:
            process.terminate()  # On SIGTERM git removes its lock files.
            process.wait()
            if isinstance(error, TimeoutExpired):
                raise GitError(arguments[0], f"No answer in {timeout:g} seconds.") from error
            raise
        if process.returncode:
            command = next(word for word in arguments if word != "-c" and "=" not in word)
            raise GitError(command, (errors + out).decode(errors="replace").strip())
        return os.fsdecode(out)

    def records(self, command: str, *arguments: str) -> list[str]:
        """The output of a command that can end each record with a NUL."""
        return self.run(command, "-z", *arguments).split("\0")[:-1]

    def ask(self, *arguments: str) -> str | None:
        """The answer to a question to which git says no by failing."""
        try:
            return self.run(*arguments).strip()
        except GitError:
            return None

    def resolve(self, revision: str) -> str | None:
        return self.ask("rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}")

    def require(self, revision: str) -> str:
        if commit := self.resolve(revision):
            return commit
        self.run("rev-parse", "--git-dir")  # Raises if the repository itself is the trouble.
        fetch = "git fetch --unshallow" if self.is_shallow() else "git fetch"
        raise GoldentoolError(f"`{revision}` is no commit here. Check the name, or run `{fetch}`.")

    def is_shallow(self) -> bool:
        return self.ask("rev-parse", "--is-shallow-repository") == "true"

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", older, newer) is not None

    def merge_base(self, one: str, other: str) -> str:
        if commit := self.ask("merge-base", one, other):
            return commit
        advice = "Run `git fetch --unshallow`." if self.is_shallow() else "Check the names."
        raise GoldentoolError(f"{one[:10]} and {other[:10]} share no history here. {advice}")

    def message(self, commit: str) -> str:
        return self.run("log", "-1", "--no-show-signature", "--format=%B", commit)

    def current_branch(self) -> str | None:
        reference = self.ask("symbolic-ref", "-q", "HEAD")
        return reference and reference.removeprefix("refs/heads/")

    def git_path(self, name: str) -> Path:
        return self.top / self.run("rev-parse", "--git-path", name).rstrip("\n")

    def blob(self, name: str) -> bytes | None:
        """An object by id, or as `commit:path`. All reads share one process."""
        if "\n" in name:
            return None
        if self._batch is None:
            self._batch = self._start(("cat-file", "--batch"), {})
        self._batch.stdin.write(os.fsencode(name) + b"\n")
        self._batch.stdin.flush()
        header = self._batch.stdout.readline().split()
        if not header:
            raise GitError("cat-file", self._batch.stderr.read().decode(errors="replace"))
        if not header[-1].isdigit():
            return None
        content: bytes = self._batch.stdout.read(int(header[-1]))
        self._batch.stdout.read(1)
        return content if header[-2] == b"blob" else None

    def files(self, commit: str | None, paths: list[str] | None = None) -> dict[str, str]:
        """Blob ids by path in a commit: of all files, or of those named."""
        if commit is None or paths == []:
            return {}
        entries = self.records("ls-tree", "-r", commit, "--", *literal(paths or ()))
        return {e.partition("\t")[2]: e.partition("\t")[0].split()[2] for e in entries}

    def changes(self, base: str, head: str | None, *paths: str) -> list[FileChange]:
        """What changed from a commit to another, or to the working tree, following renames."""
        options = ("--raw", "-z", "-M", "-l5000", "--no-abbrev", "--no-relative")
        ends = filter(None, (base, head))
        found = parse_raw(self.run("diff", *options, *ends, "--", *literal(paths)).split("\0"))
        if head is None:
            untracked = self.records("ls-files", "-o", "--exclude-standard", "--", *literal(paths))
            found += [FileChange(None, path, "") for path in untracked]
        return found

    def _start(self, arguments: Iterable[str], env: Mapping[str, str]) -> Any:
        try:
            import git
        except ImportError as error:
            raise GoldentoolError("This needs the git program. Put it on PATH.") from error
        # Inside a hook these point at the outer command's repository, or at its private index.
        ours = {
            "GIT_DIR": self.directory,
            "GIT_WORK_TREE": self.top,
            "GIT_INDEX_FILE": self.directory / "index",
        }
        pinned = {name: str(path) for name, path in ours.items() if name in os.environ}
        command = [git.Git.GIT_PYTHON_GIT_EXECUTABLE or "git", *arguments]
        runner: Any = git.Git(self.top)
        quiet = {"GIT_OPTIONAL_LOCKS": "0"}
        return runner.execute(
            command, istream=PIPE, as_process=True, env={**quiet, **pinned, **env}
        )


def literal(paths: Iterable[str]) -> list[str]:
    return [f":(literal){path}" if path != "." else path for path in paths]


def parse_raw(fields: list[str]) -> list[FileChange]:
    """The entries of `--raw -z` output."""
    changes, rest = [], iter(fields)
    for entry in rest:
        if not entry.lstrip("\n").startswith(":"):
            continue
        *_, blob, status = entry.split()
        first = next(rest)
        second = next(rest) if status[0] in "RC" else first
        old_path = None if status[0] in "AC" else first
        changes.append(FileChange(old_path, None if status[0] == "D" else second, blob))
    return changes
