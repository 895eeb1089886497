"""Confirmation rounds, measured here and now."""

import random
import time
from contextlib import ExitStack

from zlgate.measure.machine import Machine, Say
from zlgate.measure.project import Project
from zlgate.measure.rounds import Bench
from zlgate.model.case import Case, Measurement
from zlgate.model.selection import Selection
from zlgate.model.units import count

_ABSENT = "its suite has no such case"


class LivePairs(ExitStack):
    """Both commits are installed at the first request, and removed on leaving the context."""

    def __init__(
        self,
        project: Project,
        machine: Machine,
        base: str,
        head: str | None,
        seconds: float,
        say: Say,
    ):
        """A `head` of None is the working tree."""
        super().__init__()
        self._project, self._machine, self._say = project, machine, say
        self._commits = base, head
        self._seconds = seconds
        self._deadline = 0.0
        self._benches: list[Bench] = []
        self._pairs = 0

    def measure(self, ids: list[str]) -> tuple[list[Measurement], list[Measurement]] | None:
        """A fresh process on each commit, in random order. None once the time is up."""
        if not self._benches:
            self._say(f"Checking out both commits to confirm {count(len(ids), 'suspect')}")
            self._benches = [
                self.enter_context(Bench.of(self._project, commit, self._machine, self._say))
                for commit in self._commits
            ]
            self._deadline = time.monotonic() + self._seconds
        elif time.monotonic() > self._deadline:
            self._say(f"Confirmation has used its {self._seconds:g} s")
            return None
        self._pairs += 1
        self._say(f"Pair {self._pairs}: {count(len(ids), 'suspect')}")
        sides: tuple[list[Measurement], list[Measurement]] = [], []
        for side in random.SystemRandom().sample([0, 1], 2):
            bench = self._benches[side]
            known = {each.case.id: each for each in bench.suite.select(Selection())}
            sides[side].extend(bench.round([known[each] for each in ids if each in known]))
            absent = (Case(each, each) for each in ids if each not in known)
            sides[side].extend(Measurement(case.ended("skipped", _ABSENT)) for case in absent)
        return sides

    @property
    def warnings(self) -> tuple[str, ...]:
        return tuple(text for bench in self._benches for text in bench.session.warnings)
