"""A history: runs filed by runner and commit, so that finding some never reads the rest."""

import hashlib
import json
import os
import re
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import Protocol, Self

from zlgate.history import parquet
from zlgate.history.folder import Folder
from zlgate.history.git import Repository
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import Origin, Runner
from zlgate.model.run import Run

_PULL_REQUEST_EVENTS = ("pull_request", "pull_request_target", "merge_group")
_FILE = re.compile(r"(?P<time>\d+)-\w+\.(?P<kind>[a-z-]+)(\.(?P<tag>\w+))?\.parquet")


class Files(Protocol):
    """Immutable files under slash-separated names."""

    def names(self, folder: str) -> list[str]:
        """What lies directly in `folder`; nothing if there is no such folder."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, data: bytes) -> None: ...


@dataclass(frozen=True, order=True)
class Entry:
    """A stored run, as far as its name tells. Entries sort oldest first."""

    time: str
    path: str
    kind: str
    tag: str | None


@dataclass(frozen=True)
class History:
    files: Files

    @classmethod
    def at(cls, location: str, root: Path | None = None) -> Self:
        """`root` is the project's folder, if it is not the current one."""
        root = root or Path.cwd()
        shared: Files
        if location.startswith("git:"):
            from zlgate.history.branch import Branch

            shared = Branch(Repository.around(root), location.removeprefix("git:"))
        elif location.startswith("s3://"):
            from zlgate.history.s3 import Bucket

            shared = Bucket(location)
        elif scheme := re.match(r"\w+://", location):
            raise ZlgateError(f"a history is a folder, git:BRANCH or s3://…, not {scheme[0]}…")
        else:
            return cls(Folder(Path(location).expanduser().absolute()))
        if pull_request_tag():
            return cls(_ReadOnly(shared, Folder(root / ".zlgate" / "pull-request")))
        return cls(shared)

    def __str__(self) -> str:
        return str(self.files)

    def add(self, run: Run) -> None:
        self.files.write(_path(run.origin), parquet.encode(run))

    def shelves(self, runner_name: str | None = None) -> list[str]:
        """The folders that each hold one runner's runs; only those of that name, if given."""
        prefix = "" if runner_name is None else _name_prefix(runner_name)
        return sorted(name for name in self.files.names("") if name.startswith(prefix))

    def commits(self, shelf: str) -> set[str]:
        return set(self.files.names(shelf))

    def entries(self, shelf: str, commit: str) -> list[Entry]:
        folder = f"{shelf}/{commit}"
        found = filter(None, map(_FILE.fullmatch, self.files.names(folder)))
        return sorted(Entry(m["time"], f"{folder}/{m[0]}", m["kind"], m["tag"]) for m in found)

    def load(self, entry: Entry) -> Run:
        return parquet.decode(self.files.read(entry.path), f"{self}/{entry.path}")


@dataclass(frozen=True)
class _ReadOnly:
    """A shared history as a pull request has it: its own runs go to a folder beside it."""

    shared: Files
    own: Folder

    def __str__(self) -> str:
        return str(self.shared)

    def names(self, folder: str) -> list[str]:
        return list({*self.shared.names(folder), *self.own.names(folder)})

    def read(self, name: str) -> bytes:
        return (self.own if (self.own.root / name).exists() else self.shared).read(name)

    def write(self, name: str, data: bytes) -> None:
        self.own.write(name, data)


def pull_request_tag() -> str | None:
    """Tells this job's pull request from the others; None if the job is for none."""
    if os.environ.get("GITHUB_EVENT_NAME") not in _PULL_REQUEST_EVENTS:
        return None
    return _digest([os.environ.get(f"GITHUB_{name}") for name in ("REF", "HEAD_REF")], 16)


def filed(origin: Origin) -> Origin:
    """Marks a run that a pull request's job made, so that it serves no other as a baseline."""
    tag = pull_request_tag()
    return (
        replace(origin, kind="pull-request", tag=tag) if tag and origin.kind == "commit" else origin
    )


def shelf_of(runner: Runner) -> str:
    return f"{_name_prefix(runner.name)}{_slug(runner.device)}-{_digest(astuple(runner))}"


def _path(origin: Origin) -> str:
    time = re.sub(r"\D", "", origin.recorded_at.partition("+")[0])
    parts = [f"{time}-{origin.id}", origin.kind, origin.tag, "parquet"]
    return f"{shelf_of(origin.runner)}/{origin.commit}/{'.'.join(filter(None, parts))}"


def _name_prefix(name: str) -> str:
    return f"{_slug(name)}-{_digest(name)}-"


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:40] or "any"


def _digest(value: object, length: int = 6) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:length]
