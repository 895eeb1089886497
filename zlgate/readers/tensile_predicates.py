"""Tensile's predicate log (TENSILE_DB=0x10): why each solution was or was not taken."""

import re
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from zlgate.model.errors import ZlgateError
from zlgate.model.predicate import Predicate
from zlgate.readers.source import Source

_ROW = re.compile(r"\[(OK|!!)\]  ( *)(\S.*)")
_NAME_COLUMNS = 30
_MOST_DEPTH = 50
# A name that fills its columns runs straight into its detail. These are known to.
_LONG_NAMES = re.compile(
    r"BufferLoadOffsetLimitCheck(_Beta)?|BufferStoreOffsetLimitCheck|LeadingFree\dSizesGreaterOrEqual"
)


class Decision(NamedTuple):
    library: str
    solution: str
    tree: Predicate


def read(source: Source) -> list[Decision]:
    decisions = []
    library = ""
    solution = ""
    rows: list[tuple[int, Predicate]] = []
    for line in map(str.strip, source.lines):
        word, _, rest = line.partition(": ")
        if word.upper() == "LIBRARY":
            library = rest
        elif word.upper() == "PREDICATE":
            solution = rest
            rows = []
        elif row := _ROW.match(line):
            depth = min(len(row[2]) // 2, _MOST_DEPTH)
            name, detail = _split(row[3], _NAME_COLUMNS - len(row[2]))
            rows.append((depth, Predicate(name, row[1] == "OK", detail)))
        elif word.upper() == "RESULT" and solution:
            roots = _nested(rows)
            matched = rest.upper() == "MATCH"
            has_one_root = len(roots) == 1 and roots[0].passed == matched
            tree = roots[0] if has_one_root else Predicate("all", matched, "", roots)
            decisions.append(Decision(library, solution, tree))
            solution = ""
    if not decisions:
        raise ZlgateError(
            f"{source.path} has no predicate tree. Tensile logs them under TENSILE_DB=0x10"
        )
    return decisions


def _split(text: str, columns: int) -> tuple[str, str]:
    name = text.partition(" ")[0]
    if len(name) >= columns and (found := _LONG_NAMES.match(name) or re.match(r"\w+", name)):
        name = found[0]
    return name, text[len(name) :].strip()


def _nested(rows: list[tuple[int, Predicate]]) -> tuple[Predicate, ...]:
    starts = [at for at, (depth, _) in enumerate(rows) if depth <= rows[0][0]]
    return tuple(
        replace(rows[start][1], children=_nested(rows[start + 1 : end]))
        for start, end in pairwise([*starts, len(rows)])
    )
