"""A history: runs filed by runner and commit, so that finding some never reads the rest."""

import hashlib
import json
import re
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Protocol, Self

from zlgate.history import parquet
from zlgate.history.folder import Folder
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import Origin, Runner
from zlgate.model.run import Run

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
    """The digest in `Origin.edits` or `Origin.confirms`."""


@dataclass(frozen=True)
class History:
    files: Files

    @classmethod
    def at(cls, location: str) -> Self:
        if re.match(r"git:|\w+://", location):
            raise ZlgateError(f"the history must be a folder, not {location!r}")
        return cls(Folder(Path(location).expanduser().absolute()))

    def __str__(self) -> str:
        return str(self.files)

    def add(self, run: Run) -> None:
        self.files.write(_path(run.origin), parquet.encode(run))

    def shelves(self, runner_name: str | None = None) -> list[str]:
        """The folders that each hold one runner's runs; only those of that name, if given."""
        prefix = "" if runner_name is None else _name_prefix(runner_name)
        return sorted(name for name in self.files.names("") if name.startswith(prefix))

    def entries(self, shelf: str, commit: str) -> list[Entry]:
        folder = f"{shelf}/{commit}"
        found = filter(None, map(_FILE.fullmatch, self.files.names(folder)))
        return sorted(Entry(m["time"], f"{folder}/{m[0]}", m["kind"], m["tag"]) for m in found)

    def load(self, entry: Entry) -> Run:
        return parquet.decode(self.files.read(entry.path), f"{self}/{entry.path}")


def shelf_of(runner: Runner) -> str:
    return f"{_name_prefix(runner.name)}{_slug(runner.device)}-{_digest(astuple(runner))}"


def _path(origin: Origin) -> str:
    time = re.sub(r"\D", "", origin.recorded_at.partition("+")[0])
    parts = [f"{time}-{origin.id}", origin.kind, origin.confirms or origin.edits, "parquet"]
    return f"{shelf_of(origin.runner)}/{origin.commit}/{'.'.join(filter(None, parts))}"


def _name_prefix(name: str) -> str:
    return f"{_slug(name)}-{_digest(name)}-"


def _slug(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:40] or "any"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:6]
