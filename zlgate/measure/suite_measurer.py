"""The asv suite as a `Measurer`. Most comparisons measure nothing, so asv is imported late."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from zlgate.model.origin import OWN_HARNESS, Origin, Runner
from zlgate.model.progress import Say

if TYPE_CHECKING:
    from zlgate.measure.interpreter import Interpreter
    from zlgate.measure.machine import Machine
    from zlgate.measure.project import Project
    from zlgate.measure.rounds import SuiteSide


@dataclass
class SuiteMeasurer:
    root: Path
    runner_name: str | None
    say: Say
    python: "Interpreter | None" = None
    can_select = True

    @cached_property
    def project(self) -> "Project":
        from zlgate.measure.project import Project

        return Project.at(self.root, self.python)

    @cached_property
    def machine(self) -> "Machine":
        from zlgate.measure.machine import probe

        with self.project.bare_python() as python:
            return probe(self.runner_name, self.project.variables, self.say, python)

    @property
    def title(self) -> str:
        return f"on {self.machine.runner}"

    def can_repeat(self, run: Origin) -> bool:
        return run.harness == OWN_HARNESS

    def runner(self, stated: Runner) -> Runner:
        return self.machine.runner

    def with_python(self, python: "Interpreter") -> "SuiteMeasurer":
        return replace(self, python=python)

    def open(self, commit: str | None) -> "AbstractContextManager[SuiteSide]":
        from zlgate.measure.rounds import SuiteSide

        return SuiteSide.of(self.project, commit, self.machine, self.say)
