"""Deciding whether this machine can confirm a run."""

from contextlib import ExitStack
from typing import TYPE_CHECKING

from zlgate.cli.output import say
from zlgate.cli.workspace import Workspace
from zlgate.history.confirmations import Pair
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import Origin

if TYPE_CHECKING:
    from zlgate.measure.pairs import LivePairs


class OnThisRunner(ExitStack):
    """Measures pairs if this machine is the head's runner, and notes why not otherwise."""

    def __init__(
        self, workspace: Workspace, head: Origin, base: str, seconds: float, allowed: bool
    ):
        super().__init__()
        self.obstacles: list[str] = []
        self._workspace, self._head, self._base, self._seconds = workspace, head, base, seconds
        self._allowed = allowed
        self._pairs: LivePairs | None = None

    def measure(self, ids: list[str]) -> Pair | None:
        if not self._allowed or self.obstacles:
            return None
        try:
            self._pairs = self._pairs or self.enter_context(self._start())
            return self._pairs.measure(ids)
        except ZlgateError as error:
            self.obstacles.append(f"Suspects could not be measured again: {error}")
            return None

    def _start(self) -> "LivePairs":
        from zlgate.measure.pairs import LivePairs

        machine, head = self._workspace.machine, self._head
        if machine.runner != head.runner:
            raise ZlgateError(f"the run is from `{head.runner}`, and this is `{machine.runner}`")
        commit = None if head.kind == "dirty" else head.commit
        return LivePairs(self._workspace.project, machine, self._base, commit, self._seconds, say)

    @property
    def disturbances(self) -> tuple[str, ...]:
        return self._pairs.warnings if self._pairs else ()
