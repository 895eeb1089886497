"""What differs in a case's compiled kernels, and the `registers` and `spills` predicates."""

from collections import defaultdict
from collections.abc import Iterator

from zlgate.judge.policy import CasePolicy
from zlgate.model.case import BYTES, Case
from zlgate.model.compiled import Launch, details_of
from zlgate.model.notes import Cause, Note
from zlgate.model.predicate import Predicate
from zlgate.model.units import figure

_FIGURES = (
    ("spills", "spills"),
    ("registers", "registers"),
    ("shared memory", "shared_bytes"),
    ("warps", "warps"),
    ("grid", "grid"),
)


def identical(base: Case | None, head: Case) -> bool:
    if not (base and base.details and head.details):
        return False
    before, now = (_code(case) for case in (base, head))
    return bool(now) and before == now


def _code(case: Case) -> list[tuple[str, str]]:
    return [(launch.fingerprint, launch.grid) for launch in details_of(case.details).launches]


def _by_kernel(case: Case | None) -> dict[str, Launch]:
    """Each kernel's heaviest launch. Of an autotuned one's configs, the one that spills least
    stands for it, since a tuner is free to pass over the others."""
    launches = defaultdict(list)
    for launch in details_of(case.details if case else None).launches:
        launches[launch.kernel].append(launch)
    return {
        name: (min if own[0].config else max)(own, key=lambda each: (each.spills, each.registers))
        for name, own in launches.items()
    }


def differences(base: Case | None, head: Case) -> Note | None:
    before = _by_kernel(base)
    now = _by_kernel(head)
    if not (base and before and now):
        return None
    if identical(base, head):
        return Cause.SAME_BINARY()
    parts = [f"new kernel `{name}`" for name in now if name not in before]
    parts += [f"no more `{name}`" for name in before if name not in now]
    for name in (name for name in now if name in before):
        for label, key in _FIGURES:
            old = getattr(before[name], key)
            new = getattr(now[name], key)
            step = figure(BYTES, old, new) if key == "shared_bytes" else f"{old} → {new}"
            if old != new:
                parts.append(f"`{name}` {label} {step}" if len(now) > 1 else f"{label} {step}")
    old, new = (
        sum(not each.config for each in details_of(c.details).launches) for c in (base, head)
    )
    if old != new:
        parts.append(f"launches {old} → {new}")
    return Cause.RECOMPILED(differences=", ".join(parts) or "code changed")


def changed_tilings(base: Case | None, head: Case | None) -> tuple[str, str] | None:
    old, new = (details_of(side.details if side else None).tiling for side in (base, head))
    return (old, new) if old and new and old != new else None


def of_resources(
    base: Case | None, head: Case, limits: CasePolicy, *, timed: bool
) -> Iterator[Predicate]:
    """Ceilings always hold. Where nothing was timed and no ceiling is set, spills may not grow."""
    before = _by_kernel(base)
    now = _by_kernel(head)
    for key in ("registers", "spills") if now else ():
        ceiling = getattr(limits, f"max_{key}")
        may_not_grow = key == "spills" and ceiling is None and not timed and bool(before)
        found = []
        for name, launch in now.items():
            # A renamed kernel is held to the most that any of the base's had.
            peers = [before[name]] if name in before else before.values()
            old = max((getattr(each, key) for each in peers), default=None)
            new = getattr(launch, key)
            most = old if may_not_grow else ceiling
            detail = f"{name}: {'' if old is None else f'{old} → '}{new}"
            if most is not None:
                detail += f", allowed {most}"
            found.append(Predicate(key, most is None or new <= most, detail))
        if ceiling is not None or not timed:
            yield min(found, key=lambda predicate: predicate.passed)
