"""A project's asv configuration, and the installations that follow from it."""

import copy
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from asv import util
from asv.config import Config
from asv.plugins.git import Git

from zlgate.history.git import Repository
from zlgate.history.location import ASV_CONF_NAMES, conf_file
from zlgate.history.state import scratch_folder
from zlgate.measure.environment import BorrowingEnvironment, first_environment
from zlgate.measure.process import Installation
from zlgate.model.errors import ZlgateError, describe_error
from zlgate.model.units import some

PLUGIN = ".zlgate.measure.plugin"


def load_conf(path: Path) -> Any:
    try:
        return Config.load(str(path))
    except (util.UserError, ValueError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise ZlgateError(f"cannot use {path}: {reason}") from error


def check_out(repository: Repository, commit: str, folder: Path) -> None:
    """With its submodules, as asv does it."""
    try:
        Git(str(repository.root), str(folder)).checkout(str(folder), commit)
    except (util.UserError, subprocess.CalledProcessError) as error:
        raise ZlgateError(f"cannot check out {commit[:8]}: {error}") from error


@dataclass(frozen=True)
class Project:
    root: Path
    """The folder of asv.conf.json."""
    conf: Any
    repository: Repository

    @classmethod
    def at(cls, root: Path) -> Self:
        repository = Repository.around(root)
        if conf := conf_file(root):
            return cls(root, load_conf(conf), repository)
        listed = repository.git("ls-files", "-z", "--", *(f"*/{name}" for name in ASV_CONF_NAMES))
        if others := [str(Path(name).parent) for name in listed.split("\0") if name]:
            raise ZlgateError(f"there is no asv.conf.json in {root}. Run this in {some(others)}")
        raise ZlgateError(f"there is no asv.conf.json in {root}. `zlgate init` writes one")

    @property
    def suite(self) -> Path:
        return (self.root / str(self.conf.benchmark_dir)).resolve()

    @property
    def suite_folder(self) -> str:
        return self.repository.relative(self.suite)

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables that asv's matrix sets."""
        return {name: value for (_, name), value in first_environment(self.conf)[2].items()}

    @contextmanager
    def installed(self, commit: str | None) -> Iterator["Installed"]:
        """A commit with its own suite, in a scratch folder; or for None, the working tree."""
        with scratch_folder(self.root) as folder:
            conf = copy.copy(self.conf)
            conf.env_dir = folder
            environment = BorrowingEnvironment(conf, first_environment(conf)[2])
            environment.set_conf_folder(self.root)
            tree = self.repository.root
            try:
                environment.create()
                if commit is None:
                    head = self.repository.commit("HEAD")
                    environment.install_working_tree(Git(str(tree), folder), tree, head)
                else:
                    environment.install_project(conf, Git(str(tree), folder), commit)
            except (util.UserError, subprocess.CalledProcessError, OSError) as error:
                what = commit[:8] if commit else "the working tree"
                raise ZlgateError(f"cannot install {what}: {describe_error(error)}") from error
            # A commit from before the suite was added is measured with today's.
            has_own = commit and self.repository.has(commit, self.suite / "__init__.py")
            suite = environment.checkout / self.suite_folder if has_own else self.suite
            checkout = None if commit is None or environment.builds else environment.checkout
            yield Installed(environment.installation(suite, tree if commit else None), checkout)


@dataclass(frozen=True)
class Installed:
    installation: Installation
    checkout: Path | None
    """Set if the checkout is ours, and holds nothing that a build made."""

    def forget(self) -> None:
        """Removes what a round left in the checkout, such as a tuner's stored choice."""
        if self.checkout:
            Repository(self.checkout).git("clean", "-fdxq", "--exclude=__pycache__")
