"""Confirmation rounds in the history, so that a comparison gives the same verdict anywhere."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from operator import itemgetter

from zlgate.gate.remeasuring import Pair, Remeasurer
from zlgate.gate.workspace import Workspace
from zlgate.history.parquet import DamagedFile
from zlgate.history.store import partition_of
from zlgate.model.case import Measurement
from zlgate.model.errors import ZlgateError, describe_error
from zlgate.model.notes import Caveat, Note
from zlgate.model.origin import Kind, Origin
from zlgate.model.run import Run

_KINDS: tuple[Kind, Kind] = ("confirm-base", "confirm-head")


class Confirmations:
    """A `remeasure` that hands out stored rounds first, and asks `live` for the others."""

    def __init__(self, workspace: Workspace, head: Origin, base: str, live: Remeasurer | None):
        self.notes: list[Note] = []
        self._workspace = workspace
        self._head = head
        self._live = live
        self._commits = base, head.commit
        self._tag = hashlib.sha256(f"{head.id} {base}".encode()).hexdigest()[:16]
        self._stored = [self._load(side) for side in (0, 1)]
        self._served: Counter[str] = Counter()
        self._fresh: Pair = [], []

    def _load(self, side: int) -> dict[str, list[Measurement]]:
        rounds: dict[str, list[Measurement]] = {}
        history = self._workspace.history
        for entry in history.entries(partition_of(self._head.runner), str(self._commits[side])):
            if (entry.kind, entry.tag) != (_KINDS[side], self._tag):
                continue
            try:
                run = history.load(entry)
            except DamagedFile as error:
                self.notes.append(Caveat.DAMAGED(part="confirmation", error=str(error)))
                continue
            self.notes += [Caveat.SAVED(text=text) for text in run.origin.warnings]
            for measurement in run.measurements():
                rounds.setdefault(measurement.case.id, []).extend(_one_by_one(measurement))
        return rounds

    def __call__(self, ids: list[str]) -> tuple[Run, Run] | None:
        pair: Pair = [], []
        lacking = []
        for case_id in ids:
            number = self._served[case_id]
            self._served[case_id] += 1
            base, head = (side.get(case_id, []) for side in self._stored)
            if number < min(len(base), len(head)):
                pair[0].append(base[number])
                pair[1].append(head[number])
            else:
                lacking.append(case_id)
        if measured := lacking and self._live and self._live.measure(lacking):
            for side in (0, 1):
                pair[side].extend(measured[side])
                self._fresh[side].extend(measured[side])
        return (Run.of(Origin(), pair[0]), Run.of(Origin(), pair[1])) if pair[1] else None

    def store(self) -> None:
        """A history that cannot be written costs a warning, not the verdict."""
        if self._live is None:
            return
        for kind, commit, fresh in zip(_KINDS, self._commits, self._fresh, strict=True):
            origin = Origin(
                commit=commit,
                runner=self._head.runner,
                kind=kind,
                harness=self._head.harness,
                tag=self._tag,
                conditions=self._head.conditions,
                warnings=self._live.disturbances,
            )
            try:
                if fresh:
                    self._workspace.store(Run.of(origin, fresh))
            except (ZlgateError, OSError) as error:
                self.notes.append(Caveat.ROUNDS_NOT_STORED(error=describe_error(error)))
        self.notes += [Caveat.SAVED(text=text) for text in self._live.disturbances]
        self.notes += self._live.obstacles


def _one_by_one(measurement: Measurement) -> Iterable[Measurement]:
    case = measurement.case
    fine = measurement._replace(case=replace(case, state="ok", message=None))
    for number in range(len(measurement.rounds)):
        yield fine.map_rounds(itemgetter(slice(number, number + 1)))
    if case.state != "ok":
        yield Measurement(case)
