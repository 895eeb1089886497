"""Tensile's results CSV: a row for each problem size, and a column of GFLOP/s for each solution."""

import re
from collections import Counter

from zlgate.model.case import Case, Measurement, case_id
from zlgate.model.compiled import Details
from zlgate.readers.source import Results, Source

_HEADER = re.compile(r'[ "]*GFlops(PerCU)?[ "]*([,;\t])[ "]*SizeI', re.IGNORECASE)
_NO_SOLUTION = re.compile(r"(?i)winner|tilespercu$|totalgranularity$|$")


def recognises(source: Source) -> bool:
    return any(map(_HEADER.match, source.lines))


def read(source: Source) -> Results:
    start, header = source.first_match(_HEADER)
    per_compute_unit = bool(header[1])
    (_, titles), *body = source.rows(start, header[2])
    body = [(line, cells) for line, cells in body if len(cells) > 3 and cells != titles]
    lower = [title.lower() for title in titles]
    total = lower.index("totalflops")
    extents = [at for at, title in enumerate(lower[:total]) if title.startswith("size")]
    solutions = [at for at in range(total + 1, len(titles)) if not _NO_SOLUTION.match(titles[at])]
    sizes = [_size(cells[1:][: len(extents)], source, line) for line, cells in body]
    occurrences = Counter(sizes)
    found = []
    for (line, cells), size in zip(body, sizes, strict=True):
        if len(cells) <= max(solutions):
            raise source.wrong_width(line, cells, titles)
        problem = {"size": size}
        if occurrences[size] > 1:  # then their strides tell them apart
            problem |= {titles[at]: cells[at] for at in range(max(extents) + 1, total)}
        for index, at in enumerate(solutions):
            params = problem | {"solution": titles[at]}
            case = Case(case_id("tensile", params), "tensile", params)
            case.details = Details(solution=index).to_json()
            flops = source.number(cells[total], line)
            speed = source.number(cells[at], line)
            if speed == 0:
                found.append(Measurement(case.ended("skipped", "Tensile skipped the solution")))
            elif not speed > 0:
                found.append(
                    Measurement(case.ended("wrong", "Tensile marked the solution invalid"))
                )
            elif per_compute_unit:  # such speeds give no time, but gate just the same
                case.unit = "GFLOP/s a CU"
                found.append(Measurement(case, [[speed]]))
            else:
                case.flops = flops
                found.append(Measurement(case, [[flops / speed / 1e9]]))
    return Results(found)


def _size(extents: list[str], source: Source, line: int) -> str:
    return f"({','.join(str(int(source.number(extent, line))) for extent in extents)})"
