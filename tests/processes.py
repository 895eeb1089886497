"""Watching other processes from a test."""

import os
import time


def wait_for(condition):
    deadline = time.monotonic() + 40
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def pid_in(file):
    wait_for(lambda: file.exists() and file.read_text())
    return int(file.read_text())


def alive(pid):
    """A zombie is not."""
    return os.access(f"/proc/{pid}/cwd", os.F_OK)
