"""The one comment of a pull request."""

import re
from dataclasses import dataclass
from typing import Any

from zlgate.github.client import Client, Refused
from zlgate.github.event import Event

_MARKER = re.compile(r"<!-- zlgate(?: (\w+))? -->")


@dataclass(frozen=True)
class PullRequests:
    client: Client
    repository: str

    def of_run(self, event: Event) -> int | None:
        """The open pull request whose head is the one that a workflow ran on."""
        owner = str(event.head_repository).partition("/")[0]
        query = {"state": "open", "head": f"{owner}:{event.head_branch}"}
        wanted = event.head_sha, event.head_branch, event.head_repository
        path = f"/repos/{self.repository}/pulls"
        for request in self.client.with_retries(lambda: list(self.client.pages(path, **query))):
            head = request["head"]
            if (head["sha"], head["ref"], (head["repo"] or {}).get("full_name")) == wanted:
                return int(request["number"])
        return None

    def labels(self, number: int) -> list[str]:
        request = self.client.with_retries(lambda: self._get(number))
        return [label["name"] for label in request.get("labels") or []]

    def comment(self, number: int, text: str, head: str | None, *, pushed: bool) -> tuple[str, str]:
        """Creates or updates it. Gives what was done, and the comment's address.

        `head` is the commit that `text` is about; `pushed`, that it once was the pull request's.
        """
        marker = f"<!-- zlgate {head} -->" if head else "<!-- zlgate -->"
        body = {"body": f"{marker}\n{text}"}
        issues = f"/repos/{self.repository}/issues"
        login = self.client.with_retries(self._login)

        def attempt() -> tuple[str, Any]:
            comments = self.client.pages(f"{issues}/{number}/comments")
            ours = next((each for each in comments if _is_ours(each, login)), None)
            if ours is None:
                return "Created", self.client.call("POST", f"{issues}/{number}/comments", body)
            reported = _reported_commit(ours)
            if head and reported != head:
                current = self._get(number).get("head", {}).get("sha", head)
                if current != head and (pushed or reported == current):
                    return "The pull request has moved on, so this job left alone", ours
            return "Updated", self.client.call("PATCH", f"{issues}/comments/{ours['id']}", body)

        done, comment = self.client.with_retries(attempt)
        return done, comment.get("html_url", "")

    def _get(self, number: int) -> Any:
        return self._get_if_allowed(f"/repos/{self.repository}/pulls/{number}")

    def _login(self) -> str | None:
        """None for an app's token, such as a job's own, which may not ask who it is."""
        return self._get_if_allowed("/user").get("login")

    def _get_if_allowed(self, path: str) -> Any:
        try:
            return self.client.call("GET", path)
        except Refused as refusal:
            if refusal.status not in (403, 404):
                raise
            return {}


def _is_ours(comment: dict[str, Any], login: str | None) -> bool:
    """By author too, since anyone can write the marker."""
    author = (comment.get("user") or {}).get("login", "")
    by_us = author == login if login else author.endswith("[bot]")
    return by_us and _MARKER.match(comment.get("body") or "") is not None


def _reported_commit(comment: dict[str, Any]) -> str | None:
    marker = _MARKER.match(comment["body"])
    return marker[1] if marker else None
