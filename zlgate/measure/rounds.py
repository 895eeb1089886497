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

    def __init__(self, installed: Installed, session: Session):
        project = installed.project
        assert installed.installation.isolation is not None
        self._isolation = installed.installation.isolation
        self._isolation.is_fresh = installed.build.made
        self.session = session
        self.suite = session.discover(project.suite_folder)
        self._by_id = {each.case.id: each for each in self.suite.select(Selection())}
        self._installed = installed
        self._default_timeout = float(project.conf.default_benchmark_timeout or 60)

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
                side = cls(installed, session)
            yield side

    def round(self, cases: list[Planned]) -> Iterator[Measurement]:
        """Each round makes its own `setup_cache`, which may hold the very figures."""
        self._installed.refresh()
        with ExitStack() as folders:
            users = {planned.cache_key: planned for planned in cases if planned.cache_key}
            caches = {key: self._cache(planned, folders) for key, planned in users.items()}
            for planned in counted(cases, len(cases), "{} of {} cases done", self.session.say):
                folder, error = caches.get(planned.cache_key or "", (None, None))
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
        is_working_tree = self._installed.build.checkout.commit is None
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
        origin = self.session.machine.origin()
        return replace(origin, warnings=self.session.warnings, packages=self._isolation.packages)

    @property
    def ran_own_code(self) -> bool:
        return not (self._isolation.borrows or self._installed.build.is_shared)

    def _timeout(self, planned: Planned) -> float:
        return float(planned.benchmark.get("timeout") or self._default_timeout)

    def _cache(self, planned: Planned, folders: ExitStack) -> tuple[str, str | None]:
        """The folder of the case's `setup_cache`, and the error that it gave."""
        key = planned.cache_key
        users = (each[0] for each in self.suite.cases.values() if each[0].cache_key == key)
        timeout = max(u.benchmark.get("setup_cache_timeout") or self._timeout(u) for u in users)
        folder = folders.enter_context(tempfile.TemporaryDirectory())
        return folder, self.session.make_cache(planned, folder, timeout)
