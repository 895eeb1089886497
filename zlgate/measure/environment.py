"""An asv environment that borrows the installed packages, torch above all, and holds a checkout.

Every private name of asv's that zlgate uses is in this module.
"""

import os
import shutil
import site
import sys
import sysconfig
import venv
from pathlib import Path
from typing import Any

from asv.environment import Environment, _parse_matrix_entries, iter_matrix

import zlgate
from zlgate.measure.asv_commands import supervise_asv_commands
from zlgate.measure.process import Installation

ENVIRONMENT_TYPE = "zlgate"
_PYTHON = "{}.{}".format(*sys.version_info)
_INSTALL_WHEEL = "in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}"

supervise_asv_commands()


def first_environment(conf: Any) -> tuple[Any, ...]:
    """The first entry of asv's matrix: its Python, requirements and tagged variables."""
    entries: dict[Any, Any] = next(iter(iter_matrix(ENVIRONMENT_TYPE, conf.pythons, conf)), {})
    return tuple(_parse_matrix_entries(entries))


class BorrowingEnvironment(Environment):  # type: ignore[misc]
    """A venv without packages of its own. With a `build_command` or an `install_command` the
    project is built and installed into it; otherwise its checkout is simply on the path."""

    tool_name = "zlgate-checkout"
    matches_python_fallback = False

    def __init__(self, conf: Any, tagged_env_vars: dict[tuple[str, str], str]):
        self._requirements: dict[str, str] = {}  # asv reads it before it sets it
        super().__init__(conf, _PYTHON, {}, tagged_env_vars)
        self.builds = bool(conf.build_command or conf.install_command)
        folders = {"base": self._path, "platbase": self._path}
        self._packages = Path(sysconfig.get_path("purelib", "venv", folders))

    def _set_up_paths(self) -> None:
        borrowed = [*site.getsitepackages()]
        if site.ENABLE_USER_SITE:
            borrowed.insert(0, site.getusersitepackages())
        lines = [f"import site; site.addsitedir({folder!a})" for folder in borrowed]
        lines.append(f"import sys; sys.path.append({str(Path(zlgate.__file__).parents[1])!a})")
        lines.append(f"import sys; sys.path[:0] = {list(self._project_paths())!a}")
        (self._packages / "zlgate.pth").write_text("\n".join(lines) + "\n")

    def _project_paths(self) -> tuple[str, ...]:
        if any(self._packages.glob("*.dist-info")):
            return (str(self._packages),)
        root = Path(self._build_root, self._repo_subdir)
        return str(root / "src"), str(root), str(root / "python")

    def _setup(self) -> None:
        venv.create(self._path, symlinks=True)
        # Otherwise a build command's `pip` would be the host's, and install there.
        pip = Path(self._path, "bin", "pip")
        pip.write_text('#!/bin/sh\nexec "$(dirname "$0")/python" -m pip "$@"\n')
        pip.chmod(0o755)

    def check_presence(self) -> bool:
        python = Path(self._path, "bin", "python")
        is_ours = python.exists() and python.samefile(sys.executable)
        return is_ours and self._packages.is_dir()

    def create(self) -> None:
        super().create()
        self._set_up_paths()  # each time, since the host's environment may be another one now

    def _search_path(self) -> str:
        folders = [f"{self._path}/bin", sysconfig.get_path("scripts"), *os.get_exec_path()]
        return os.pathsep.join(folders)

    def find_executable(self, executable: str) -> str:
        if found := shutil.which(executable, path=self._search_path()):
            return found
        raise OSError(f"cannot find the program {executable!r}")

    def run(self, args: list[str], **kwargs: Any) -> Any:
        return self.run_executable("python", args, **kwargs)

    def _build_project(self, repo: Any, commit_hash: str, build_dir: str) -> None:
        if self.builds:
            super()._build_project(repo, commit_hash, build_dir)

    def _install_project(self, repo: Any, commit_hash: str, build_dir: str) -> None:
        if self.builds:
            commands = [_INSTALL_WHEEL] if self._install_command is None else self._install_command
            self._interpolate_and_run_commands(commands, build_dir, self.build_env_vars)
        self._set_up_paths()

    def _uninstall_project(self) -> None:
        self._set_installed_commit_hash(None)
        if self.builds and self._uninstall_command:
            super()._uninstall_project()
        shutil.rmtree(self._packages)
        self._packages.mkdir()
        self._set_up_paths()

    def install_working_tree(self, repo: Any, root: Path, commit_hash: str) -> None:
        self._build_root = str(root)
        build_dir = str(root / self._repo_subdir)
        self._set_commit_hash(commit_hash)
        self._set_build_dirs(build_dir, self._cache.create_cache_dir(commit_hash))
        self._build_project(repo, commit_hash, build_dir)
        self._install_project(repo, commit_hash, build_dir)

    def set_conf_folder(self, folder: Path) -> None:
        self._global_env_vars["ASV_CONF_DIR"] = str(folder)

    @property
    def folder(self) -> Path:
        return Path(self._path).absolute()

    @property
    def checkout(self) -> Path:
        return Path(self._build_root)

    def installation(self, suite: Path, working_tree: Path | None) -> Installation:
        """`working_tree` is what the project must not be imported from."""
        variables = {**self._global_env_vars, **self.env_vars, "PATH": self._search_path()}
        if commit := self.installed_commit_hash:
            variables["ASV_COMMIT"] = commit  # asv's own is stale after a parallel build
        if extra_path := os.environ.get("ASV_PYTHONPATH"):
            variables["PYTHONPATH"] = extra_path
        python = f"{self._path}/bin/python"
        paths = self._project_paths()
        if working_tree and str(self._packages) not in paths:
            paths += self._twins(working_tree)
        return Installation(python, variables, suite, paths, working_tree)

    def _twins(self, working_tree: Path) -> tuple[str, ...]:
        """The checkout's copies of the folders that an editable install or PYTHONPATH adds."""
        added = (Path(folder).resolve() for folder in sys.path[not sys.flags.safe_path :])
        inside = (
            each.relative_to(working_tree) for each in added if each.is_relative_to(working_tree)
        )
        return tuple(str(twin) for each in inside if (twin := self.checkout / each).is_dir())
