"""`update --open`: commit on a branch, push it, and open or update its request."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from goldentool.forges.address import Address, first_variable, parse_run, resolve
from goldentool.forges.forge import Forge, Proposal
from goldentool.model.errors import GoldentoolError
from goldentool.model.report import Report
from goldentool.model.words import clip, count, quote
from goldentool.suite.git import Git, GitError
from goldentool.suite.selectors import Selection
from goldentool.suite.suite import PathLike, open_suite
from goldentool.workflows.destination import require_branch_name
from goldentool.workflows.gathering import RunOptions
from goldentool.workflows.message import subject
from goldentool.workflows.review import review
from goldentool.workflows.update import UpdateOptions

_NETWORK_SECONDS = 300
_CI_BRANCH = ("CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH", "GITHUB_HEAD_REF")
_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]*@")


@dataclass(frozen=True)
class RequestOptions:
    target: str | None = None
    """The branch to merge into. By default the current one if the remote has it."""
    draft: bool = False
    labels: Sequence[str] = ()


@dataclass(frozen=True)
class Publisher:
    request: RequestOptions
    options: RunOptions
    describe: Callable[[Report, int], str]
    """A review as Markdown of at most so many characters."""
    root: PathLike | None = None
    config: PathLike | None = None

    def publish(
        self,
        runs: list[str],
        select: Selection,
        how: UpdateOptions,
        update: Callable[[UpdateOptions, str | None], Report],
    ) -> Report:
        """`update` makes the commits, given the branch's tip on the remote."""
        from goldentool.forges.connect import connect  # Needs the extra.

        if not how.commit:
            raise GoldentoolError("--open needs a commit, so it cannot go with --no-commit.")
        how = replace(how, branch=how.branch or branch_for(select))
        branch = how.branch or ""
        with open_suite(self.root, self.config, self.options.golden) as suite:
            git, address = suite.git, self._address(suite.git, runs)
            require_branch_name(git, branch)
            self._require_remote(git)
            report = update(how, self._fetch(git, branch))
            if not report.ok:
                command = report.next_command
                return replace(report, next_command=command and f"{command} --open")
            tip = git.resolve(f"refs/heads/{branch}")
            is_current = branch == git.current_branch()
            if how.dry_run or tip is None or (not is_current and git.is_ancestor(tip, "HEAD")):
                return report
            self._push(git, branch)
            try:
                with connect(address) as forge:
                    return self._open(git, forge, branch, tip, report)
            except GoldentoolError as error:
                raise GoldentoolError(
                    f"{error}\nThe branch {quote(branch)} is committed and pushed. Mend that and "
                    "run the same command again, or open the request by hand."
                ) from error

    def _address(self, git: Git, runs: list[str]) -> Address:
        forge = self.options.forge
        try:
            return resolve(forge, git)
        except GoldentoolError:
            named = next(filter(None, map(parse_run, runs)), None)
            if named is None:
                raise
            return resolve(forge, git, named)

    def _require_remote(self, git: Git) -> None:
        remote = self.options.forge.remote
        if remote not in git.run("remote").splitlines():
            raise GoldentoolError(f"There is no remote {quote(remote)} to push to. Pass --remote.")

    def _fetch(self, git: Git, branch: str) -> str | None:
        """The branch's tip on the remote. If the remote is out of reach, the push will say so."""
        remote, reference = self.options.forge.remote, f"refs/heads/{branch}"
        try:
            listed = git.run("ls-remote", "--", remote, reference, timeout=_NETWORK_SECONDS)
            tips = [line.split()[0] for line in listed.splitlines() if line.split()[1] == reference]
            if tips and git.resolve(tips[0]) is None:
                git.run(
                    "fetch", "-q", "--no-tags", "--", remote, reference, timeout=_NETWORK_SECONDS
                )
        except GitError:
            return None
        return git.resolve(tips[0]) if tips else None

    def _push(self, git: Git, branch: str) -> None:
        remote, reference = self.options.forge.remote, f"refs/heads/{branch}"
        try:
            git.run(
                "push", "-q", "--", remote, f"{reference}:{reference}", timeout=_NETWORK_SECONDS
            )
        except GitError as error:
            raise GoldentoolError(
                f"{_CREDENTIALS.sub('', str(error))}\nThe commit stays on the local branch "
                f"{quote(branch)}. Mend that and run the same command again, or push it with "
                f"{quote(f'git push {remote} {branch}')}."
            ) from error

    def _open(self, git: Git, forge: Forge, branch: str, tip: str, report: Report) -> Report:
        current = git.current_branch() or first_variable(*_CI_BRANCH)
        target = self.request.target
        if target is None and current and current != branch and self._fetch(git, current):
            target = current
        target = target or forge.default_branch()
        base = self._fetch(git, target) or "HEAD"
        change = review(base, tip, root=self.root, config=self.config)
        left = tuple(result for result in report.results if result.action == "refused")
        notices = [f"Refused, and left as it is: {quote(result.title)}." for result in left]
        change = replace(
            change, sources=report.sources, absent_jobs=report.absent_jobs, notices=tuple(notices)
        )
        title = subject(change.results) if change.results else "Refresh goldens"
        body = self.describe(change, forge.text_limit)
        request = self.request
        proposal = Proposal(branch, target, clip(title, 240), body, request.draft, request.labels)
        found = forge.find_request(branch)
        if found is None:
            found = forge.http.create(
                lambda: forge.create_request(proposal), lambda: forge.find_request(branch)
            )
        else:
            forge.update_request(found, proposal)
        carried = int(git.ask("rev-list", "--count", f"{base}..HEAD") or 0)
        notice = f"The request also carries {count(carried, 'commit')} that {quote(target)} lacks."
        extra = (notice,) if carried and git.is_ancestor("HEAD", tip) and branch != current else ()
        notices = [*report.notices, *extra]
        return replace(report, request_url=found.url, notices=tuple(notices), next_command=None)


def branch_for(select: Selection) -> str:
    """The same selectors give the same branch, so that a second run updates the first's request."""
    words = re.findall("[a-z0-9_]+", " ".join(pattern for _, pattern in select.items()).lower())
    return "-".join(["goldentool/refresh", *words])[:120]
