"""A history's files, in a local folder."""

import os
import secrets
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
        for name, data in files.items():
            self._write(name, data)

    def _write(self, name: str, data: bytes) -> None:
        """Readers see the whole file or none of it, whenever the writer dies."""
        target = self.root / name
        draft = target.with_name(f".{secrets.token_hex(8)}.draft")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                draft.replace(target)
            finally:
                draft.unlink(missing_ok=True)
        except OSError as error:
            message = f"cannot write to the history {self.root}: {error.strerror}"
            raise ZlgateError(message) from error
