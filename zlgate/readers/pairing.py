"""`--reference NAME`: pairing kernels with a reference that a file lists as a case of its own."""

import re
from collections.abc import Hashable, Iterator

from zlgate.model.case import Case, Measurement


def paired(measurements: list[Measurement], name: str) -> list[Measurement] | None:
    """Without the references, which have become the others' `reference_rounds`. None if `name`
    pairs nothing. It is a parameter's value, an op, or a word in one."""
    references = {
        slot: each
        for each in measurements
        for slot, part in _slots(each.case)
        if part.lower() == name.lower()
    }
    taken = {each.case.id for each in references.values()}
    used = set()
    result = []
    for each in measurements:
        slots = () if each.case.id in taken else _slots(each.case)
        reference = next((references[slot] for slot, _ in slots if slot in references), None)
        if reference and reference.case.state == "ok":
            used.add(reference.case.id)
            if reference.case.unit == each.case.unit:
                each = each._replace(reference_rounds=reference.rounds)
        result.append(each)
    return [each for each in result if each.case.id not in used] if references else None


def _slots(case: Case) -> Iterator[tuple[Hashable, str]]:
    """Each part of a case's name that could say whose it is, with the rest of the name."""
    params = tuple(sorted(case.params.items()))
    for key, value in params:
        yield (case.op, key, tuple(pair for pair in params if pair[0] != key)), value
    for word in re.finditer(r"[^\W_]+", case.op):
        yield (case.op[: word.start()], case.op[word.end() :], params, None), word[0]
    yield params, case.op
