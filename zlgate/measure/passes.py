"""`Kernel.passes`: which passes a benchmark has, and each one's share of a setting."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from zlgate.model.errors import ZlgateError

PARAMETER = "pass"
FORWARD = "forward"
BACKWARD = "backward"
FULL = "full"
PASSES = (FORWARD, BACKWARD, FULL)
_OTHER_SPELLINGS = ("fwd", "bwd", "fwd_bwd", "both")


def passes_of(bench: Any) -> list[Any]:
    """Empty if `passes` is unset, or if the suite uses that name for something of its own.

    A list that only looks meant for zlgate counts, so that a misspelt pass fails as a case.
    """
    given = _listed(bench)
    spellings = (*PASSES, *_OTHER_SPELLINGS)
    names = (each.lower() for each in given if isinstance(each, str))
    if not any(get_close_matches(name, spellings, cutoff=0.8) for name in names):
        return []
    return [each for at, each in enumerate(given) if each not in given[:at]]


def ignores_passes(bench: Any) -> bool:
    """Whether `passes` is a list of names, of which zlgate knows none."""
    given = _listed(bench)
    return bool(given) and all(isinstance(each, str) for each in given) and not passes_of(bench)


def _listed(bench: Any) -> list[Any]:
    """Nothing for a benchmark that has made the passes a parameter by itself."""
    given = getattr(bench, "passes", None)  # a property of the suite's own may need `setup` first
    if isinstance(given, str):
        given = [given]
    if isinstance(given, set | frozenset):
        given = sorted(given, key=str)
    if not isinstance(given, list | tuple) or PARAMETER in getattr(bench, "param_names", ()):
        return []
    params = getattr(bench, "params", ())
    is_parameter = isinstance(params, list | tuple) and any(
        each is given for each in (params, *params)
    )
    return [] if is_parameter else list(given)


def refuse_unknown(name: Any, where: str) -> None:
    if name not in PASSES:
        raise ZlgateError(f"`{where}` has {name!r}. The passes are forward, backward and full")


def limit_for(name: str, setting: str, value: Any) -> Any:
    """Of `tolerance` or `requires`. In a dict by pass, `full` defaults to the backward pass's."""
    if not isinstance(value, Mapping):
        return value
    for key in value:
        refuse_unknown(key, setting)
    return value.get(name, value.get(BACKWARD) if name == FULL else None)


def amount_for(name: str, amounts: Mapping[str, float]) -> float | None:
    """Of bytes or FLOPs by pass. `full` defaults to the sum of the other two."""
    if name == FULL and FULL not in amounts and amounts.keys() >= {FORWARD, BACKWARD}:
        return amounts[FORWARD] + amounts[BACKWARD]
    return amounts.get(name)
