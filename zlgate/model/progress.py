"""Telling of work that takes over two seconds, in whole lines that suit a log."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Say = Callable[[str], None]
"""Takes a line of progress."""

_WAIT_SECONDS = 2.0
_LONGEST_SILENCE_SECONDS = 30.0


def counted(items: Iterable[Item], total: int, line: str, say: Say) -> Iterator[Item]:
    """Says `line`, filled with how many are done and `total`, ever less often."""
    began = time.monotonic()
    due = _WAIT_SECONDS
    for done, item in enumerate(items):
        if (elapsed := time.monotonic() - began) > due:
            say(line.format(f"{done:,}", f"{total:,}"))
            due = elapsed + min(elapsed, _LONGEST_SILENCE_SECONDS)
        yield item


@contextmanager
def if_slow(line: str, say: Say) -> Iterator[None]:
    """Says `line` if the block is still running after two seconds."""
    timer = threading.Timer(_WAIT_SECONDS, say, [line])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
