"""Listing the benchmarks of one suite module, by asv's rules, and naming their cases."""

import importlib
import inspect
import itertools
import os
from collections.abc import Iterator
from dataclasses import asdict
from difflib import get_close_matches
from types import ModuleType
from typing import Any

from zlgate.measure.kernel import Kernel
from zlgate.measure.worker import asv_internals
from zlgate.model.case import SECONDS, Case, case_id, distinct_names, unquoted
from zlgate.model.errors import ZlgateError

_JSON_TYPES = (str, int, float, list, dict, bool)


def describe_module(name: str, suite: str) -> list[dict[str, Any]]:
    module = importlib.import_module(name)
    return [
        _describe(benchmark, [name, owner, attribute], suite)
        for owner, attribute in _candidates(module)
        if (benchmark := load([name, owner, attribute]))
    ]


def load(address: list[Any]) -> Any:
    """A new asv benchmark object, with a new instance of its class; None if it is none."""
    module_name, owner_name, attribute = address
    module = importlib.import_module(module_name)
    owner = getattr(module, owner_name) if owner_name else None
    return asv_internals.make_benchmark(module, owner, attribute)


def kernel_of(benchmark: Any) -> Kernel | None:
    owner = getattr(benchmark.func, "__self__", None)
    is_kernel = isinstance(owner, Kernel) and benchmark.func.__name__ == "track_latency"
    return owner if is_kernel else None


def _candidates(module: ModuleType) -> Iterator[tuple[str | None, str]]:
    package = module.__name__.partition(".")[0]
    for name, value in list(vars(module).items()):
        if name.startswith("_"):
            continue
        if inspect.isfunction(value):
            yield None, name
        if not inspect.isclass(value):
            continue
        if issubclass(value, Kernel):
            defined_here = value.__module__ == module.__name__
            if not defined_here and value.__module__.partition(".")[0] == package:
                continue  # its own module lists it
            if defined_here and _is_unfinished(value):
                lacks = " and ".join(sorted(value.__abstractmethods__))
                raise ZlgateError(f"{name} lacks `{lacks}`. If it is only a base, call it _{name}")
        if not inspect.isabstract(value):
            for attribute, member in inspect.getmembers(value):
                if inspect.isfunction(member) or inspect.ismethod(member):
                    yield name, attribute


def _is_unfinished(kernel: type) -> bool:
    """asv silently ignores an abstract class, so a misspelt method would hide a kernel."""
    own = vars(kernel).keys()
    if not inspect.isabstract(kernel) or kernel.__subclasses__():
        return False
    lacking = vars(kernel)["__abstractmethods__"]
    misspelt = any(get_close_matches(method, own, cutoff=0.8) for method in lacking)
    return misspelt or ("params" in own and not own.isdisjoint({"reference", "references"}))


def _describe(benchmark: Any, address: list[Any], suite: str) -> dict[str, Any]:
    for_asv = {
        key: value
        for key, value in vars(benchmark).items()
        if isinstance(value, _JSON_TYPES) and not key.startswith("_")
    }
    # The hash of the code's tokens, which an edit to a comment leaves alone.
    for_asv["version"] = next(iter(benchmark.version_alts), benchmark.version)
    for_asv["version_alts"] = [benchmark.version] if benchmark.version_alts else []
    kernel = kernel_of(benchmark)
    if kernel:
        for_asv |= {"rounds": int(kernel.rounds), "is_kernel": True}
        for_asv.setdefault("pretty_name", kernel.op)
    source = _source(type(kernel) if kernel else benchmark.func, suite)
    op = str(kernel.op) if kernel else benchmark.name
    unit = SECONDS if benchmark.unit in ("s", "sec", "second") else str(benchmark.unit)
    names = [
        _param_names(values, labels, kernel is not None)
        for values, labels in zip(
            asv_internals.param_values(benchmark), benchmark.params, strict=True
        )
    ]
    cases = []
    for texts, labels in zip(
        itertools.product(*names), itertools.product(*benchmark.params), strict=True
    ):
        params = dict(zip(distinct_names(benchmark.param_names), texts, strict=True))
        asv_name = f"{benchmark.name}({', '.join(labels)})" if labels else benchmark.name
        case = Case(case_id(op, params), op, params, unit=unit, benchmark=asv_name, source=source)
        cases.append({"case": asdict(case), "labels": labels})
    return {"asv": for_asv, "address": address, "cases": cases}


def _param_names(values: list[Any], labels: list[str], of_kernel: bool) -> list[str]:
    """Plain names, such as `float16`, unless that makes two alike; then asv's own.

    An ordinary benchmark's follow from the labels alone, as do those of its imported results.
    """
    plain = list(map(_plain, values, labels) if of_kernel else map(unquoted, labels))
    return plain if len(set(plain)) == len(plain) else labels


def _plain(value: Any, label: str) -> str:
    kind = type(value)
    if (kind.__module__, kind.__name__) == ("torch", "dtype"):
        return label.removeprefix("torch.")
    if callable(value) and isinstance(name := getattr(value, "__name__", None), str):
        return name
    is_numpy_scalar = kind.__module__.startswith("numpy") and getattr(value, "ndim", None) == 0
    return str(value) if isinstance(value, str) or is_numpy_scalar else label


def _source(definition: Any, suite: str) -> str | None:
    """Relative to the suite's folder."""
    try:
        definition = inspect.unwrap(definition)
        file = inspect.getsourcefile(definition)
        line = inspect.getsourcelines(definition)[1]
    except (OSError, TypeError):
        return None
    path = os.path.relpath(file or "..", suite)
    return None if path.startswith("..") else f"{path}:{line}"
