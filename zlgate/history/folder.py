"""A history's files, in a local folder."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from zlgate.model.errors import ZlgateError


@dataclass(frozen=True)
class Folder:
    root: Path

    def __str__(self) -> str:
        return str(self.root)

    def names(self, folder: str) -> list[str]:
        try:
            return os.listdir(f"{self.root}/{folder}")  # noqa: PTH208 (called once a commit)
        except FileNotFoundError:
            return []
        except NotADirectoryError as error:
            if self.root.is_dir():
                return []
            raise ZlgateError(f"the history {self.root} is not a folder") from error

    def everything(self) -> list[str]:
        found = (path for top in self.names("") for path in self._under(top))
        return [path for path in found if not path.endswith(".draft")]

    def _under(self, name: str) -> list[str]:
        if not (self.root / name).is_dir():
            return [name]
        return [path for each in self.names(name) for path in self._under(f"{name}/{each}")]

    def prefetch(self, names: Sequence[str]) -> None:
        pass

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def remove(self, names: Sequence[str]) -> None:
        for path in (self.root / name for name in names):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise ZlgateError(f"cannot remove {path}: {error.strerror}") from error

    def write(self, files: Mapping[str, bytes]) -> None:
        try:
            for name, data in files.items():
                write_whole(self.root / name, data)
        except OSError as error:
            message = f"cannot write to the history {self.root}: {error.strerror}"
            raise ZlgateError(message) from error


def write_whole(path: Path, data: bytes) -> None:
    """Readers see the old file or all of the new one, though the disk fill or the writer die."""
    if path.exists() and not (path.is_file() and os.access(path.resolve().parent, os.W_OK)):
        path.write_bytes(data)  # a pipe, say, cannot be replaced
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    target = path.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
