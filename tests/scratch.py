"""A throwaway project whose `zlgate` commands run in the test's own process."""

import os
import subprocess
import sys
import tempfile
import threading
import warnings
from contextlib import ExitStack, chdir, contextmanager
from unittest import mock

from evaluation import scratch
from zlgate.cli.main import _exit_code

_READ_AT_START = ("PYTHON", "LC_", "LANG", "TMPDIR", "TZ")


class Scratch(scratch.Scratch):
    @property
    def spawned(self):
        """The same project, with a real process for each command."""
        return scratch.Scratch(self.root)

    def zlgate(self, *args, expect=None, env=None):
        env = env or {}
        if _needs_a_process(expect, env):
            return self.spawned.zlgate(*args, expect=expect, env=env)
        done = subprocess.CompletedProcess(list(map(str, args)), None)
        with (
            chdir(self.root),
            mock.patch.dict(os.environ, scratch.environment() | env, clear=True),
            mock.patch.object(sys, "argv", ["zlgate", *done.args]),
            _captured(done, "stdout", 1),
            _captured(done, "stderr", 2),
            _warnings_printed(),
        ):
            try:
                done.returncode = _exit_code()
            except SystemExit as stop:
                done.returncode = stop.code
        assert expect in (None, done.returncode), (
            f"{done.args} gave {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done


def _needs_a_process(expect, env):
    """To die of a signal, to run beside another command, or to start Python differently."""
    return (
        (expect is not None and expect < 0)
        or threading.current_thread() is not threading.main_thread()
        or any(name.startswith(_READ_AT_START) for name in env)
    )


@contextmanager
def _captured(done, name, descriptor):
    """By descriptor, so that the output of child processes counts too."""
    text = {"encoding": "utf-8", "errors": "backslashreplace"}
    with tempfile.TemporaryFile("a+", buffering=1, **text) as file, ExitStack() as undo:
        original = os.dup(descriptor)
        undo.callback(os.close, original)
        undo.callback(os.dup2, original, descriptor)
        os.dup2(file.fileno(), descriptor)
        with mock.patch.object(sys, name, file):
            yield
        file.seek(0)
        setattr(done, name, file.read())


@contextmanager
def _warnings_printed():
    """Those that a user would see on stderr, where pytest would keep them for its summary."""
    with warnings.catch_warnings(record=True) as caught:
        for hidden in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden)
        yield
    for each in caught:
        print(f"{each.category.__name__}: {each.message}", file=sys.stderr)
