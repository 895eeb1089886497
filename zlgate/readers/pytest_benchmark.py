"""pytest-benchmark's JSON."""

import re
from typing import Any

from zlgate.model.case import Case, Measurement
from zlgate.model.origin import Origin, Runner
from zlgate.readers.source import Results, Source


def recognises(source: Source) -> bool:
    return bool(source.having("machine_info", "benchmarks"))


def read(source: Source) -> Results:
    document = source.having("machine_info", "benchmarks")[0]
    machine = document["machine_info"]
    commit = document.get("commit_info") or {}
    cpu = machine.get("cpu") or {}
    conditions = {"host": machine.get("node"), "python": machine.get("python_version")}
    origin = Origin(
        commit=commit["id"] if re.fullmatch(r"[0-9a-f]{7,64}", str(commit.get("id"))) else None,
        kind="dirty" if commit.get("dirty") else "commit",
        runner=Runner(device=cpu.get("brand_raw") or cpu.get("brand") or "", backend="cpu"),
        conditions={key: str(value) for key, value in conditions.items() if value},
    )
    return Results(list(map(_measurement, document["benchmarks"])), origin)


def _measurement(entry: dict[str, Any]) -> Measurement:
    op, _, label = entry["name"].partition("[")
    params = {name: str(value) for name, value in (entry.get("params") or {}).items()}
    if label and (not params or any(len(value) > 40 for value in params.values())):
        params = {"case": label.removesuffix("]")}  # pytest's own id is the shorter one
    stats = entry["stats"]
    case = Case(entry["fullname"], op, params, iterations=stats.get("rounds"))
    if stats.get("iqr") and stats["median"]:
        case.noise = stats["iqr"] / 1.349 / stats["median"]
    return Measurement(case, [[stats["median"]]])
