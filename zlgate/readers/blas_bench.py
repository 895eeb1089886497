"""The output of hipblaslt-bench and rocblas-bench: a header and a row for each problem."""

import re
from itertools import pairwise

from zlgate.model.case import Case, Measurement, case_id
from zlgate.model.origin import Origin, Runner
from zlgate.readers.source import Results, Source
from zlgate.readers.unique import with_unique_ids

_SPEED = re.compile(r"(hipblaslt|rocblas|hipblas)-(gflops|gb/s)", re.IGNORECASE)
_SOLUTION = re.compile(r"\[(\d+)\]:")
_NO_PARAMETER = re.compile(
    r"freq|mclk|iters|efficiency|solution|kernel_name|granularity|tiles", re.I
)
_CHECK = re.compile(r"norm_error|[ar]tol", re.IGNORECASE)
_DEVICE = re.compile(r"Device ID \d+ : (.+?) gfx")
_NAME = re.compile(r"--Solution name:\s*(\S+)")


def recognises(source: Source) -> bool:
    return bool(_SPEED.search(source.text))


def read(source: Source) -> Results:
    found: list[Measurement] = []
    rows = [*source.rows(), (0, [""])]
    newest_is_kept = False
    for (before, titles), (line, cells) in pairwise(rows):
        if (name := _NAME.match(titles[0])) and newest_is_kept:
            found[-1].case.config = name[1]
        if not any(map(_SPEED.fullmatch, titles)):
            continue
        if len(cells) != len(titles):
            raise source.error(before, "this header is not followed by a row of as many fields")
        numbered = _SOLUTION.match(titles[0])
        titles = [_SOLUTION.sub("", titles[0]), *titles[1:]]
        measurement = _measurement(dict(zip(titles, cells, strict=True)), source, line)
        # Of the solutions that are tried for one problem, the library would use the fastest.
        if numbered and numbered[1] != "0" and found and found[-1].case.id == measurement.case.id:
            newest_is_kept = measurement.rounds < found[-1].rounds  # type: ignore[operator]
            if newest_is_kept:
                found[-1] = measurement
        else:
            found.append(measurement)
            newest_is_kept = True
    device = _DEVICE.search(source.log)
    unsolved = "No solution was found for a problem, so it is not in the log."
    origin = Origin(
        runner=Runner(device=device[1] if device else "", backend="rocm"),
        warnings=(unsolved,) if "no solution found" in source.log.lower() else (),
    )
    return Results(with_unique_ids(found), origin)


def _measurement(row: dict[str, str], source: Source, line: int) -> Measurement:
    first = next(at for at, title in enumerate(row) if _SPEED.fullmatch(title))
    params = {k: v for k, v in list(row.items())[:first] if not _NO_PARAMETER.search(k)}
    speeds = {m[2].lower(): (m[1].lower(), row[m[0]]) for m in map(_SPEED.fullmatch, row) if m}
    library = next(iter(speeds.values()))[0]
    op = params.pop("function", library)
    case = Case(case_id(op, params), op, params)
    checks = {k: v.lower() for k, v in list(row.items())[first:] if _CHECK.match(k)}
    if faults := [f"{k} is {v}" for k, v in checks.items() if re.search("nan|inf|failed", v)]:
        return Measurement(case.ended("wrong", ", ".join(faults)))
    seconds = source.number({k.lower(): v for k, v in row.items()}["us"], line) / 1e6
    if "gflops" in speeds:
        case.flops = source.number(speeds["gflops"][1], line) * 1e9 * seconds
    if "gb/s" in speeds:
        gigabyte = 2**30 if library == "hipblaslt" else 1e9
        case.bytes = source.number(speeds["gb/s"][1], line) * gigabyte * seconds
    return Measurement(case, [[seconds]])
