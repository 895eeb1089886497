"""Confirmation rounds, measured here and now."""

import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Protocol

from zlgate.model.case import Case, Measurement
from zlgate.model.progress import Say
from zlgate.model.units import count

_ABSENT = "it has no such case"


class Side(Protocol):
    """One commit, ready to be measured."""

    def once_more(self, ids: list[str]) -> list[Measurement]:
        """One round, in a fresh process."""

    @property
    def warnings(self) -> tuple[str, ...]: ...


class LivePairs(ExitStack):
    """Both commits are installed at the first request, and removed on leaving the context."""

    def __init__(
        self,
        open_side: Callable[[str | None], AbstractContextManager[Side]],
        commits: tuple[str, str | None],
        seconds: float,
        say: Say,
    ):
        """`commits` are the base and the head. A head of None is the working tree."""
        super().__init__()
        self._open_side = open_side
        self._commits = commits
        self._seconds = seconds
        self._say = say
        self._deadline = 0.0
        self._sides: list[Side] = []
        self._pairs = 0

    def measure(self, ids: list[str]) -> tuple[list[Measurement], list[Measurement]] | None:
        """A fresh process on each commit, in random order. None once the time is up."""
        if not self._sides:
            self._say(f"Checking out both commits to confirm {count(len(ids), 'suspect')}")
            self._sides = [self.enter_context(self._open_side(each)) for each in self._commits]
            self._deadline = time.monotonic() + self._seconds
        elif time.monotonic() > self._deadline:
            self._say(f"Confirmation has used its {self._seconds:g} s")
            return None
        self._pairs += 1
        self._say(f"Pair {self._pairs}: {count(len(ids), 'suspect')}")
        pair: tuple[list[Measurement], list[Measurement]] = [], []
        for side in random.SystemRandom().sample([0, 1], 2):
            found = {each.case.id: each for each in self._sides[side].once_more(ids)}
            pair[side].extend(
                found.get(each) or Measurement(Case(each, each).ended("skipped", _ABSENT))
                for each in ids
            )
        return pair

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(text for side in self._sides for text in side.warnings)
