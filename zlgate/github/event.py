"""What started this GitHub Actions job."""

import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from zlgate.history.git import Repository
from zlgate.model.errors import ZlgateError

_QUEUED = re.compile(r"/pr-(\d+)-[0-9a-f]+$")


@dataclass(frozen=True)
class Event:
    """Outside Actions, and for an event that concerns no pull request, it is empty."""

    name: str = ""
    number: int | None = None
    head_sha: str | None = None
    base_sha: str | None = None
    base_ref: str | None = None
    labels: list[str] = field(default_factory=list)
    head_repository: str | None = None
    head_branch: str | None = None
    run_url: str | None = None

    @classmethod
    def of_this_job(cls) -> Self:
        name = os.environ.get("GITHUB_EVENT_NAME", "")
        path = os.environ.get("GITHUB_EVENT_PATH")
        if not path:
            return cls(name)
        try:
            return cls._of(name, json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise ZlgateError(f"cannot read the {name} event in {path}: {error!r}") from error

    @classmethod
    def _of(cls, name: str, payload: dict[str, Any]) -> Self:
        if name == "workflow_run":  # its `pull_requests` is empty for a fork
            run = payload["workflow_run"]
            return cls(
                name,
                head_sha=run["head_sha"],
                head_repository=run["head_repository"]["full_name"],
                head_branch=run["head_branch"],
                run_url=run.get("html_url"),
            )
        if name == "merge_group":
            group = payload["merge_group"]
            queued = _QUEUED.search(group.get("head_ref", ""))
            base_ref = group.get("base_ref", group["base_sha"]).removeprefix("refs/heads/")
            return cls(
                name, queued and int(queued[1]), base_sha=group["base_sha"], base_ref=base_ref
            )
        if request := payload.get("pull_request"):
            head = request.get("head", {})
            base = request.get("base", {})
            labels = [label["name"] for label in request.get("labels") or []]
            number = int(request.get("number") or payload["number"])
            return cls(name, number, head.get("sha"), base.get("sha"), base.get("ref"), labels)
        return cls(name)

    def base_commit(self, repository: Repository, head: str) -> str:
        """The commit that the change goes on top of, fetched if the checkout is shallow."""
        parents = repository.parents(head)
        # The event's own base can be older than the one that GitHub has merged the head into.
        merged = parents[1:] == [self.head_sha] and self.name.startswith("pull_request")
        base = parents[0] if merged else self.base_sha or str(self.base_ref)
        if repository.shallow:
            repository.deepen(head, base)
        return repository.commit(base)
