"""Making sure that a worker imports the commit it measures, and never the working tree."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

import zlgate
from zlgate.model.errors import ZlgateError


class Isolation:
    """An import finder that puts the checkout before editable installs and `sys.path` edits."""

    def __init__(self, project_paths: list[str], working_tree: str, suite: str):
        self._paths = project_paths
        self._tree = _inside(working_tree)
        self._own = tuple(map(_inside, project_paths))
        self._allowed = (*self._own, _inside(suite), _inside(Path(zlgate.__file__).parent))
        self._seen = set(sys.modules)
        # A project's Python may itself lie in the working tree, as a conda prefix does.
        self._allowed += (_inside(Path(os.__file__).parent),)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if path is None:
            if name in sys.stdlib_module_names:
                return None
            path = self._paths
        elif not any(_inside(folder).startswith(self._own) for folder in path):
            return None
        spec = PathFinder.find_spec(name, path)
        return spec if spec and spec.loader else None

    def check(self) -> None:
        """Raises if a module came from the working tree after all, since the commit lacks it."""
        for name in sys.modules.keys() - self._seen:
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
            if isinstance(file, str) and Path(file).is_absolute() and "-packages" not in file:
                real = os.path.realpath(file)
                if real.startswith(self._tree) and not real.startswith(self._allowed):
                    raise ZlgateError(
                        f"`{name}` came from the working tree ({real.removeprefix(self._tree)}), "
                        "not from the commit being measured. Commit it, or set `build_command` "
                        "in asv.conf.json if it has to be built"
                    )
            self._seen.add(name)


def _inside(folder: str | Path) -> str:
    return os.path.realpath(folder) + os.sep
