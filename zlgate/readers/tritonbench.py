"""tritonbench's table, saved or printed: a row for each input, and `backend-metric` columns."""

import re
from collections import defaultdict
from collections.abc import Iterator

from zlgate.model.case import BYTES_PER_SECOND, FLOPS, Case, Measurement, case_id
from zlgate.readers.names import split_outside
from zlgate.readers.source import Results, Source
from zlgate.readers.unique import with_unique_ids

_HEADER = re.compile(r"""[^\s;,]-(latency|tflops|gbps)"?(;|,|\s|$)""", re.IGNORECASE)
_RULE = re.compile(r"\s*-{2,}( +-{2,})+\s*")
_FIGURE = re.compile(r"([-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan|inf))(?: \(±.*\))?", re.IGNORECASE)


def recognises(source: Source) -> bool:
    return any(_starts(source))


def _starts(source: Source) -> Iterator[int]:
    """The numbers of the header lines."""
    for number, line in enumerate(source.lines[:-1], 1):
        if _HEADER.search(line) and (";" in line or _RULE.fullmatch(source.lines[number])):
            yield number


def read(source: Source) -> Results:
    found: list[Measurement] = []
    for start in _starts(source):
        rows = _rows(source, start)
        titles = next(rows)
        for cells in rows:
            is_footer = cells[0].lower() in ("average", "hashes")
            if is_footer or len(cells) != len(titles) or cells == titles:
                break
            found += _measurements(titles, cells)
    return Results(with_unique_ids(found))


def _rows(source: Source, start: int) -> Iterator[list[str]]:
    if ";" in source.lines[start - 1]:
        yield from (cells for _, cells in source.rows(start - 1, ";"))
        return
    spans = [dashes.span() for dashes in re.finditer("-+", source.lines[start])]
    for line in [source.lines[start - 1], *source.lines[start + 1 :]]:
        cells = [line[a:b].strip() for a, b in spans]
        yield cells if any(cells[1:]) else [""]


def _measurements(titles: list[str], cells: list[str]) -> Iterator[Measurement]:
    names, values = (
        split_outside(re.sub(r"^\((.*)\)$", r"\1", text), ",") for text in (titles[0], cells[0])
    )
    place = {titles[0]: cells[0]}
    if len(names) == len(values):
        place = dict(zip(names, values, strict=True))
    backends: dict[str, dict[str, str]] = defaultdict(dict)
    for title, cell in zip(titles[1:], cells[1:], strict=True):
        if "-" in title:
            backend, _, metric = title.rpartition("-")
            backends[backend][metric.lower()] = cell
    found = {name: _measurement(place | {"backend": name}, own) for name, own in backends.items()}
    # Only the baseline has no speedup of its own.
    baselines = [name for name, own in backends.items() if "speedup" not in own]
    for name, measurement in found.items():
        is_paired = len(baselines) == 1 and name not in baselines
        yield measurement._replace(reference_rounds=found[baselines[0]].rounds if is_paired else [])


def _measurement(params: dict[str, str], cells: dict[str, str]) -> Measurement:
    case = Case(case_id("tritonbench", params), "tritonbench", params)
    figures = {key: float(m[1]) for key, cell in cells.items() if (m := _FIGURE.fullmatch(cell))}
    if figures.get("accuracy") == 0:
        return Measurement(case.ended("wrong", "tritonbench's accuracy check failed"))
    case.checked = "accuracy" in figures
    if "latency" in figures:
        seconds = figures["latency"] / 1000
        case.bytes = figures.get("gbps", 0) * 1e9 * seconds
        case.flops = figures.get("tflops", 0) * 1e12 * seconds
        case.memory_bytes = figures.get("gpu_peak_mem", 0) * 1e9 or None
        return Measurement(case, [[seconds]])
    for key, unit, factor in (("tflops", FLOPS, 1e12), ("gbps", BYTES_PER_SECOND, 1e9)):
        if key in figures:
            case.unit = unit
            return Measurement(case, [[figures[key] * factor]])
    case = Case(case.id, case.op, params)
    return Measurement(case.ended("error", next(iter(cells.values())) or "it has no figure"))
