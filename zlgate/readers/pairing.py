"""`--reference NAME`: pairing kernels with a reference that a file lists as a case of its own."""

import re
from collections.abc import Hashable, Iterator

from zlgate.model.case import Case
from zlgate.model.errors import ZlgateError
from zlgate.model.run import Run

# `perf_report` ends each line's title with the label of the y axis, unit or not.
_LABEL = re.compile(r" \((?:[^()]|\([^()]*\))*\)$")


def paired(run: Run, name: str, where: str, *, required: bool = True) -> Run:
    """Without the references, which have become the others' `reference_rounds`.

    `name` is a parameter's value, an op, or a word in one. If it is `required`, it has to be
    some case's reference, since no floor on a speedup could apply otherwise.
    """
    measurements = list(run.measurements())
    references = {
        slot: each
        for each in measurements
        for slot, part in _slots(each.case)
        if name.lower() in (part.lower(), _LABEL.sub("", part).lower())
    }
    taken = {each.case.id for each in references.values()}
    used = set()
    result = []
    for each in measurements:
        slots = () if each.case.id in taken else _slots(each.case)
        candidates = (references[slot] for slot, _ in slots if slot in references)
        if reference := next((c for c in candidates if _comparable(each.case, c.case)), None):
            used.add(reference.case.id)
            if reference.case.state == "ok":
                each = each._replace(reference_rounds=reference.rounds)
        result.append(each)
    if required and not used:
        raise _unmatched(name, where, run, sorted(taken))
    # A reference that failed stays a case, so that its error is seen.
    kept = (each for each in result if each.case.id not in used or each.case.state != "ok")
    return Run.of(run.origin, kept)


def _comparable(kernel: Case, reference: Case) -> bool:
    return kernel.unit == reference.unit or not kernel.state == reference.state == "ok"


def _unmatched(name: str, where: str, run: Run, named: list[str]) -> ZlgateError:
    if named:
        return ZlgateError(
            f"the reference {name!r} pairs with no case of {where}: none has the unit and the "
            f"other parameters of {named[0]}. Give the word that tells it from the kernel"
        )
    example = f", such as {run.cases[0].id}" if run.cases else ""
    return ZlgateError(
        f"the reference {name!r} is in the name of no case of {where}{example}. Correct `reference`"
    )


def _slots(case: Case) -> Iterator[tuple[Hashable, str]]:
    """Each part of a case's name that could say whose it is, with the rest of the name."""
    params = tuple(sorted(case.params.items()))
    for key, value in params:
        yield (case.op, key, tuple(pair for pair in params if pair[0] != key)), value
    for word in re.finditer(r"[^\W_]+", case.op):
        yield (case.op[: word.start()], case.op[word.end() :], params, None), word[0]
    yield params, case.op
