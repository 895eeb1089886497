"""Rounds that zlgate drives itself, where `asv run` does not."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from zlgate.measure.machine import Machine
from zlgate.measure.project import Installed, Project
from zlgate.measure.session import Session
from zlgate.measure.suite import Planned
from zlgate.model.case import Measurement
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import Origin
from zlgate.model.progress import Say, counted, if_slow
from zlgate.model.selection import Selection
from zlgate.model.units import count


class SuiteSide:
    """One state of the project, ready to be measured round after round."""

    def __init__(self, project: Project, installed: Installed, session: Session, stack: ExitStack):
        self.session = session
        self.suite = session.discover(project.suite_folder)
        self._by_id = {each.case.id: each for each in self.suite.select(Selection())}
        self._installed = installed
        self._stack = stack
        self._default_timeout = float(project.conf.default_benchmark_timeout or 60)
        self._caches: dict[str, tuple[str, str | None]] = {}

    @classmethod
    @contextmanager
    def of(
        cls,
        project: Project,
        commit: str | None,
        machine: Machine,
        say: Say,
        variables: dict[str, str] | None = None,
    ) -> Iterator["SuiteSide"]:
        with ExitStack() as stack:
            with if_slow(f"Installing {commit[:8] if commit else 'the working tree'}", say):
                installed = stack.enter_context(project.installed(commit))
            installed.installation.variables.update(variables or {})
            session = stack.enter_context(Session(installed.installation, machine, say))
            with if_slow("Importing the suite", say):
                side = cls(project, installed, session, stack)
            yield side

    def round(self, cases: list[Planned]) -> Iterator[Measurement]:
        caches = [self._cache(planned) for planned in cases]
        due = counted(cases, len(cases), "{} of {} cases done", self.session.say)
        for planned, (folder, error) in zip(due, caches, strict=True):
            if error:
                yield Measurement(planned.case.ended("error", error))
            else:
                yield self.session.measure(planned, self._timeout(planned), folder).measurement
        self.session.end_round()
        self._installed.forget()

    def once_more(self, ids: list[str]) -> list[Measurement]:
        """One round of those of these cases that the suite has."""
        return list(self.round([self._by_id[each] for each in ids if each in self._by_id]))

    def measure(self, selection: Selection, rounds: int | None) -> Iterator[Measurement]:
        is_working_tree = self._installed.installation.working_tree is None
        if is_working_tree and not self.suite.select(replace(selection, shard=None)):
            how = "--bench matches no case of" if self.suite.cases else "there is no benchmark in"
            raise ZlgateError(f"{how} {self._installed.installation.suite}")
        return self._all_rounds(self.suite.select(selection), rounds)

    def _all_rounds(self, cases: list[Planned], rounds: int | None) -> Iterator[Measurement]:
        total = rounds or max((planned.rounds for planned in cases), default=0)
        for number in range(1, total + 1):
            due = [planned for planned in cases if number <= (rounds or planned.rounds)]
            self.session.say(f"Round {number} of {total}: {count(len(due), 'case')}")
            yield from self.round(due)

    @property
    def origin(self) -> Origin:
        return replace(self.session.machine.origin(), warnings=self.session.warnings)

    def _timeout(self, planned: Planned) -> float:
        return float(planned.benchmark.get("timeout") or self._default_timeout)

    def _cache(self, planned: Planned) -> tuple[str | None, str | None]:
        """The folder of the case's `setup_cache`, and the error that it gave."""
        key = planned.cache_key
        if key is None:
            return None, None
        if key not in self._caches:
            users = (each[0] for each in self.suite.cases.values() if each[0].cache_key == key)
            timeout = max(u.benchmark.get("setup_cache_timeout") or self._timeout(u) for u in users)
            folder = self._stack.enter_context(tempfile.TemporaryDirectory())
            self._caches[key] = folder, self.session.make_cache(planned, folder, timeout)
        return self._caches[key]
