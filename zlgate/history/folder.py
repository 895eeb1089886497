"""A history's files, in a local folder."""

import os
import secrets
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

    def read(self, name: str) -> bytes:
        return (self.root / name).read_bytes()

    def write(self, name: str, data: bytes) -> None:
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
