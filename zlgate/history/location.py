"""Where a project keeps its history and its runs in progress."""

import fcntl
import os
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from zlgate.history.store import History
from zlgate.model.errors import ZlgateError

ASV_CONF_NAMES = ("asv.conf.json", "asv.conf.jsonc")


def conf_file(root: Path) -> Path | None:
    return next((root / name for name in ASV_CONF_NAMES if (root / name).exists()), None)


def project_root(start: Path) -> Path:
    """The nearest folder with an asv configuration, else the repository's root, else `start`.

    From the root, a lone configuration one folder down counts, as in `asv_bench/`. With none,
    so does the nearest folder whose settings have a harness.
    """
    for folder in (start, *start.parents):
        if conf_file(folder):
            return folder
        if (folder / ".git").exists():
            below = [file.parent for name in ASV_CONF_NAMES for file in folder.glob(f"*/{name}")]
            below = [each for each in below if not (each / ".git").exists()]  # not a submodule's
            return below[0] if len(below) == 1 else _with_harness(start, folder) or folder
    return start


def _with_harness(start: Path, top: Path) -> Path | None:
    """A monorepo's project that has no asv suite. A history at the top keeps the root there."""
    if (top / ".zlgate" / "history").exists():
        return None
    inside = (each for each in (start, *start.parents) if each.is_relative_to(top))
    files = filter(Path.is_file, (each / "zlgate.toml" for each in inside))
    return next((file.parent for file in files if _sets_harness(file)), None)


def _sets_harness(settings: Path) -> bool:
    """A faulty file that seems to does, so that reading the settings names the fault."""
    text = settings.read_text(encoding="utf-8-sig", errors="replace")
    try:
        table = tomllib.loads(text)
        return "harness" in table.get("tool", {}).get("zlgate", table)
    except (tomllib.TOMLDecodeError, AttributeError, TypeError):
        return "harness" in text


def state_folder(root: Path) -> Path:
    """Creates `.zlgate`, which git ignores whatever the project's own rules say."""
    folder = root / ".zlgate"
    if not (folder / ".gitignore").exists():
        try:
            folder.mkdir(exist_ok=True)
            (folder / ".gitignore").write_text("*\n")
        except OSError as error:
            raise ZlgateError(f"cannot write to {folder}: {error.strerror}") from error
    return folder


@contextmanager
def scratch_folder(root: Path) -> Iterator[str]:
    """A temporary folder. It is locked while in use, so that one whose owner was killed can be
    told from the others and removed."""
    parent = state_folder(root) / "scratch"
    parent.mkdir(exist_ok=True)
    with ExitStack() as stack:
        with _locked(parent, fcntl.LOCK_EX):
            for other in parent.iterdir():
                with suppress(OSError), _locked(other, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(other)
            folder = stack.enter_context(TemporaryDirectory(dir=parent, ignore_cleanup_errors=True))
            stack.enter_context(_locked(Path(folder), fcntl.LOCK_EX))
        yield folder


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def open_history(root: Path, given: str | None = None) -> History:
    location = given or os.environ.get("ZLGATE_HISTORY") or str(root / ".zlgate" / "history")
    return History.at(location, root)
