"""A history's files, on an orphan git branch. No checkout, index or local branch is touched."""

import random
import re
import secrets
import tempfile
import time
from collections import defaultdict
from functools import cached_property

from zlgate.history.git import Repository
from zlgate.model.errors import ZlgateError

_SIGNPOST = "ZLGATE_HISTORY"
_SIGNPOST_TEXT = b"This branch holds zlgate's benchmark history, one Parquet file a run.\n"
_LOST_RACE = re.compile(
    r"fetch first|non-fast-forward|cannot lock ref"
    r"|failed to update ref|incorrect old value|already exists"
)
_PATIENCE_SECONDS = 300
_AUTHOR = {
    f"GIT_{who}_{key}": value
    for who in ("AUTHOR", "COMMITTER")
    for key, value in (("NAME", "zlgate"), ("EMAIL", "zlgate@invalid"))
}


class Branch:
    """The branch lives on `origin`, or in this repository if that has no such remote."""

    def __init__(self, repository: Repository, name: str):
        self._repository, self._name = repository, name
        self._ref = f"refs/heads/{name}"
        if repository.plumbing("check-ref-format", self._ref).returncode:
            raise ZlgateError(f"{name!r} cannot name a branch. Try git:zlgate-history")
        self._remote = "origin" if "origin" in repository.git("remote").split() else "."

    def __str__(self) -> str:
        return f"git:{self._name}"

    def _git(self, *args: str, data: bytes = b"", **variables: str) -> bytes:
        done = self._repository.plumbing(*args, data=data, **variables)
        if done.returncode:
            raise self._failure(args[0], done.stderr)
        return done.stdout

    def _failure(self, step: str, stderr: bytes) -> ZlgateError:
        reason = re.sub(r"//[^/@\s]+@", "//", " ".join(stderr.decode(errors="replace").split()))
        hint = " In GitHub Actions, the job needs `contents: write`." * ("403" in reason)
        return ZlgateError(f"git {step} failed for the history {self}: {reason[:400]}{hint}")

    def _fetch(self) -> str | None:
        """The branch's tip, or None if there is no such branch yet."""
        landing = f"refs/zlgate/landing/{secrets.token_hex(8)}"  # others may be fetching too
        options = "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--refmap="
        fetched = self._repository.plumbing(
            "fetch", *options, self._remote, f"{self._ref}:{landing}"
        )
        if b"couldn't find remote ref" in fetched.stderr:
            return None
        if fetched.returncode:
            raise self._failure("fetch", fetched.stderr)
        tip = self._git("rev-parse", landing).decode().strip()
        # Only so that the next fetch need not bring everything again.
        self._repository.plumbing("update-ref", f"refs/zlgate/seen/{self._name}", tip)
        self._repository.plumbing("update-ref", "-d", landing)
        if self._repository.plumbing("cat-file", "-e", f"{tip}:{_SIGNPOST}").returncode:
            raise ZlgateError(f"the branch {self._name} is not a history. Name a new one")
        return tip

    @cached_property
    def _tip(self) -> str | None:
        return self._fetch()

    @cached_property
    def _folders(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        listing = (
            self._git("ls-tree", "--full-tree", "-rtz", "--name-only", self._tip)
            if self._tip
            else b""
        )
        for path in listing.decode(errors="replace").split("\0")[:-1]:
            folder, _, name = path.rpartition("/")
            folders[folder].append(name)
        return folders

    def names(self, folder: str) -> list[str]:
        return self._folders.get(folder, [])

    def read(self, name: str) -> bytes:
        return self._git("cat-file", "blob", f"{self._tip}:{name}")

    def write(self, name: str, data: bytes) -> None:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            began = time.monotonic()
            commit = self._commit(self._fetch(), {name: data, _SIGNPOST: _SIGNPOST_TEXT}, name)
            options = "--quiet", "--no-verify", "--no-follow-tags", "--no-signed"
            pushed = self._repository.plumbing(
                "push", *options, self._remote, f"{commit}:{self._ref}"
            )
            if not pushed.returncode:
                break
            if time.monotonic() > deadline or not _LOST_RACE.search(
                pushed.stderr.decode(errors="replace")
            ):
                raise self._failure("push", pushed.stderr)
            time.sleep(random.uniform(0, 4) * (time.monotonic() - began))
        self._tip = commit
        vars(self).pop("_folders", None)

    def _commit(self, parent: str | None, files: dict[str, bytes], message: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            index = {"GIT_INDEX_FILE": f"{folder}/index"}
            self._git("read-tree", "--no-sparse-checkout", parent or "--empty", data=b"", **index)
            for name, data in files.items():
                blob = self._git("hash-object", "-w", "--stdin", data=data).decode().strip()
                entry = f"100644 {blob}\t{name}\n".encode()
                self._git("update-index", "--index-info", data=entry, **index)
            tree = self._git("write-tree", data=b"", **index).decode().strip()
        parents = ("-p", parent) if parent else ()
        text = f"Add {message}".encode()
        return (
            self._git("commit-tree", "--no-gpg-sign", *parents, tree, data=text, **_AUTHOR)
            .decode()
            .strip()
        )
