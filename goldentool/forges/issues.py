"""A project's issues, on GitLab, GitHub or Gitea."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from goldentool.forges.address import Address, api_path
from goldentool.forges.forge import Forge
from goldentool.forges.scheduled_runs import in_utc


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    author: str
    """As `Forge.whoami` names it."""
    title: str
    body: str
    is_open: bool = True
    closed_at: str | None = None
    """In UTC, as ISO 8601."""
    labels: tuple[str, ...] = ()


class Issues(Protocol):
    def by_author(self, author: str) -> Iterator[Issue]:
        """Open and closed ones."""

    def create(self, title: str, body: str) -> Issue: ...

    def edit(self, number: int, title: str, body: str, reopen: bool) -> None: ...

    def add_labels(self, number: int, labels: Sequence[str]) -> None: ...

    def comments(self, number: int) -> Iterator[str]: ...

    def comment(self, number: int, body: str) -> None: ...


def issues_of(forge: Forge, address: Address) -> Issues:
    kind = _GitLabIssues if address.forge == "gitlab" else _GitHubIssues
    return kind(forge, f"{api_path(address.forge, address.project)}/issues")


@dataclass(frozen=True)
class _GitLabIssues:
    forge: Forge
    path: str
    needs = "the `api` scope, the Reporter role, and a project that has issues turned on"

    def by_author(self, author: str) -> Iterator[Issue]:
        found = self.forge.http.pages(self.path, self.needs, state="all", author_id=author)
        return (issue for issue in map(self._issue, found) if issue.author == author)

    def create(self, title: str, body: str) -> Issue:
        sent = {"title": title, "description": body}
        return self._issue(self.forge.http.call("POST", self.path, self.needs, sent))

    def edit(self, number: int, title: str, body: str, reopen: bool) -> None:
        sent = {"title": title, "description": body}
        if reopen:
            sent["state_event"] = "reopen"
        self.forge.http.call("PUT", f"{self.path}/{number}", self.needs, sent)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        sent = {"add_labels": ",".join(labels)}
        self.forge.http.call("PUT", f"{self.path}/{number}", self.needs, sent)

    def comments(self, number: int) -> Iterator[str]:
        notes = self.forge.http.pages(f"{self.path}/{number}/notes", self.needs)
        return (note["body"] for note in notes)

    def comment(self, number: int, body: str) -> None:
        self.forge.http.call("POST", f"{self.path}/{number}/notes", self.needs, {"body": body})

    def _issue(self, data: Any) -> Issue:
        return Issue(
            data["iid"],
            data.get("web_url", ""),
            str(data["author"]["id"]),
            data["title"],
            data.get("description") or "",
            data["state"] == "opened",
            in_utc(data.get("closed_at")),
            tuple(data.get("labels") or ()),
        )


@dataclass(frozen=True)
class _GitHubIssues:
    forge: Forge
    path: str
    needs = "`issues: write`, and a repository that has issues turned on"

    def by_author(self, author: str) -> Iterator[Issue]:
        found = self.forge.http.pages(self.path, self.needs, state="all", creator=author)
        # The list has pull requests too, and Gitea ignores `creator`.
        issues = (self._issue(data) for data in found if not data.get("pull_request"))
        return (issue for issue in issues if issue.author == author)

    def create(self, title: str, body: str) -> Issue:
        sent = {"title": title, "body": body}  # Gitea would want labels by id here.
        return self._issue(self.forge.http.call("POST", self.path, self.needs, sent))

    def edit(self, number: int, title: str, body: str, reopen: bool) -> None:
        sent = {"title": title, "body": body}
        if reopen:
            sent["state"] = "open"
        self.forge.http.call("PATCH", f"{self.path}/{number}", self.needs, sent)

    def add_labels(self, number: int, labels: Sequence[str]) -> None:
        sent = {"labels": list(labels)}
        self.forge.http.call("POST", f"{self.path}/{number}/labels", self.needs, sent)

    def comments(self, number: int) -> Iterator[str]:
        found = self.forge.http.pages(f"{self.path}/{number}/comments", self.needs)
        return (comment.get("body") or "" for comment in found)

    def comment(self, number: int, body: str) -> None:
        self.forge.http.call("POST", f"{self.path}/{number}/comments", self.needs, {"body": body})

    def _issue(self, data: Any) -> Issue:
        return Issue(
            data["number"],
            data.get("html_url", ""),
            (data.get("user") or {}).get("login", ""),
            data["title"],
            data.get("body") or "",
            data["state"] == "open",
            in_utc(data.get("closed_at")),
            tuple(label["name"] for label in data.get("labels") or ()),
        )
