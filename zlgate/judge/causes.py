"""What moved: the kernel, its reference, the whole suite or the environment."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from zlgate.judge.movement import Movement
from zlgate.judge.screen import SMALLEST_SUITE
from zlgate.model.case import BYTES, RATES, SECONDS, Case
from zlgate.model.origin import Origin
from zlgate.model.units import percent
from zlgate.model.verdict import CaseVerdict, mean_ratio

# Recorded beside a run, but expected to differ from one run to the next.
_INCIDENTAL = {"host", "card", "copy_bytes_per_second", "clock_mhz"}

Changed = tuple[str, str, str]
"""What changed, from what, to what."""


@dataclass(frozen=True)
class Circumstances:
    """What all cases of a comparison have in common."""

    environment: list[Changed]
    suite_shift: float | None
    """The median shift, if three quarters of the timed cases, and of the ops, moved about so."""

    @classmethod
    def of(cls, base: Origin | None, head: Origin, timed: list[tuple[Case, Movement]]) -> Self:
        return cls(environment_changes(base, head) if base else [], _suite_shift(timed))

    def warnings(self) -> list[str]:
        texts = [
            f"{name} changed from {old} to {new} since the baseline."
            for name, old, new in self.environment
        ]
        if self.suite_shift:
            texts.append(f"The whole suite moved, by {percent(math.exp(self.suite_shift))}.")
        return texts

    def cause(self, case: Case, movement: Movement) -> str | None:
        parts = []
        if movement.change != "unchanged":
            parts.append(self._what_moved(case, movement))
            # Confirmation runs both commits in today's environment, which rules that out.
            if self.environment and not movement.pairs:
                parts.append(f"environment changed: {format_changes(self.environment)}")
            if movement.doubt:
                parts.append(f"not confirmed: {movement.doubt}")
        if movement.reference:
            parts.append(f"reference {movement.reference}")
        return "; ".join(parts) or None

    def _what_moved(self, case: Case, movement: Movement) -> str:
        grew = movement.shift > 0
        maybe = "may be " if movement.change == "unsure" else ""
        if case.unit in RATES:
            return f"kernel {maybe}{'faster' if grew else 'slower'}"
        if case.unit != SECONDS:
            subject = "memory" if case.unit == BYTES else "value"
            return f"{subject} {maybe}{'up' if grew else 'down'}"
        subject = "whole suite" if _along(movement.shift, self.suite_shift) else "kernel"
        return f"{subject} {maybe}{'slower' if grew else 'faster'}"


def _suite_shift(timed: list[tuple[Case, Movement]]) -> float | None:
    if len(timed) < SMALLEST_SUITE:
        return None
    by_op = defaultdict(list)
    for case, movement in timed:
        by_op[case.op].append(movement.shift)
    shifts = [movement.shift for _, movement in timed]
    median = statistics.median(shifts)
    if abs(median) <= statistics.median(movement.tolerance for _, movement in timed):
        return None
    for group in (shifts, list(map(statistics.median, by_op.values()))):
        if sum(_along(shift, median) for shift in group) < 0.75 * len(group):
            return None
    return median


def _along(shift: float, suite_shift: float | None) -> bool:
    return suite_shift is not None and 0.3 < shift / suite_shift < 2


def environment_changes(earlier: Origin, later: Origin) -> list[Changed]:
    before = _environment(earlier)
    found = ((name, before.get(name, now), now) for name, now in _environment(later).items())
    return [(name, old, new) for name, old, new in found if old != new]


def format_changes(changes: list[Changed]) -> str:
    return ", ".join(f"{name} {old} → {new}" for name, old, new in changes)


def _environment(origin: Origin) -> dict[str, str]:
    conditions = {"device": origin.runner.device, **origin.conditions}
    return {name: value for name, value in conditions.items() if value and name not in _INCIDENTAL}


def op_ratios(cases: Iterable[CaseVerdict]) -> dict[str, float]:
    by_op = defaultdict(list)
    for case in cases:
        by_op[case.op].append(case)
    return {op: ratio for op, own in by_op.items() if (ratio := mean_ratio(own))}
