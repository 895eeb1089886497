"""Deciding whether this machine can confirm a run."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from zlgate.cli.output import say
from zlgate.cli.settings import Harness
from zlgate.cli.workspace import Workspace
from zlgate.history.confirmations import Pair
from zlgate.model.errors import ZlgateError, describe_error
from zlgate.model.origin import DEFAULT_RUNNER, Origin, Runner

if TYPE_CHECKING:
    from zlgate.measure.pairs import LivePairs


class OnThisRunner(ExitStack):
    """Measures pairs if this machine is the head's runner, and notes why not otherwise."""

    def __init__(
        self,
        workspace: Workspace,
        head: Origin,
        base: str,
        seconds: float,
        allowed: bool,
        harness: Harness | None,
    ):
        super().__init__()
        self.obstacles: list[str] = []
        self._workspace = workspace
        self._head = head
        self._base = base
        self._seconds = seconds
        self._allowed = allowed
        self._harness = harness
        self._pairs: LivePairs | None = None

    def measure(self, ids: list[str]) -> Pair | None:
        if not self._allowed or self.obstacles:
            return None
        try:
            self._pairs = self._pairs or self.enter_context(self._start())
            return self._pairs.measure(ids)
        except (ZlgateError, OSError) as error:
            self.obstacles.append(f"Suspects could not be measured again: {describe_error(error)}")
            return None

    def _start(self) -> "LivePairs":
        from zlgate.measure.pairs import LivePairs

        workspace = self._workspace
        head = self._head
        commits = self._base, None if head.kind == "dirty" else head.commit
        here = self._runner()
        if here != head.runner:
            raise ZlgateError(f"the run is from `{head.runner}`, and this is `{here}`")
        if self._harness:
            from zlgate.cli.harness import side_of

            other = partial(side_of, self._harness, workspace, head.runner.device)
            return LivePairs(other, commits, self._seconds, say)
        from zlgate.measure.rounds import Bench

        opener = partial(Bench.of, workspace.project, machine=workspace.machine, say=say)
        return LivePairs(opener, commits, self._seconds, say)

    def _runner(self) -> Runner:
        if self._harness:  # only its results can tell the device
            return replace(self._head.runner, name=self._workspace.runner_name or DEFAULT_RUNNER)
        return self._workspace.machine.runner

    @property
    def disturbances(self) -> tuple[str, ...]:
        return self._pairs.warnings if self._pairs else ()
