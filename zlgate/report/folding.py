"""Saying once what rows have in common."""

import math
from collections.abc import Mapping, Sequence

from zlgate.report.text import Cell, Code, joined

Params = Mapping[str, str]


def constants(rows: Sequence[Params]) -> dict[str, str]:
    """The parameters that two or more rows all share."""
    if len(rows) < 2:
        return {}
    return {k: v for k, v in rows[0].items() if all(row.get(k) == v for row in rows)}


def format_params(params: Params, without: Params | None = None) -> Cell:
    shown = ((k, v) for k, v in params.items() if not without or k not in without)
    return joined(Code(value if name == "case" else f"{name}={value}") for name, value in shown)


def legend(shared: Params) -> Cell:
    if not shared:
        return ()
    noun = "input" if len(shared) == 1 else "inputs"
    return (f"{len(shared)} {noun} identical across all rows: ", *format_params(shared))


def what_sets_apart(chosen: Sequence[Params], others: Sequence[Params]) -> Cell | None:
    """Conditions, such as `dtype=float16, cols ≥ 8192`, that just the chosen rows meet."""
    conditions = {}
    for name in chosen[0]:
        values = {row.get(name) for row in chosen}
        rest = {row.get(name) for row in others} - values
        if rest and None not in values and (text := _condition(name, values, rest)):
            conditions[name] = text, values

    def excludes_others(names: Sequence[str]) -> bool:
        return not any(all(row.get(n) in conditions[n][1] for n in names) for row in others)

    needed = list(conditions)
    if not excludes_others(needed):
        return None
    for name in reversed(conditions):
        if excludes_others(fewer := [each for each in needed if each != name]):
            needed = fewer
    return joined(Code(conditions[name][0]) for name in needed)


def _condition(name: str, values: set[str | None], rest: set[str | None]) -> str | None:
    ours = sorted(map(str, values), key=lambda text: (_number(text), text))
    if len(ours) == 1:
        return ours[0] if name == "case" else f"{name}={ours[0]}"
    numbers = [_number(text) for text in ours]
    theirs = [_number(str(text)) for text in rest]
    if math.inf not in numbers + theirs:
        if numbers[0] > max(theirs):
            return f"{name} ≥ {ours[0]}"
        if numbers[-1] < min(theirs):
            return f"{name} ≤ {ours[-1]}"
    return f"{name}={' or '.join(ours)}" if len(ours) <= 3 else None


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.inf
