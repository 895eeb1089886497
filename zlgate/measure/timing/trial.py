"""One round of one `Kernel` case: require, check, then time."""

import json
import math
import random
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from zlgate.measure.gpu.interface import Gpu
from zlgate.measure.requirements import Requirement, reason
from zlgate.measure.timing import timers
from zlgate.measure.timing.arrays import (
    Snapshot,
    arrays_in,
    copy_of,
    leaves,
    memory_poisoner,
    on_host,
    size_in_bytes,
)
from zlgate.measure.timing.benchmark import Benchmark
from zlgate.measure.timing.correctness import mismatch
from zlgate.measure.timing.graph import LAUNCHES, Graph
from zlgate.measure.timing.sampling import take_samples
from zlgate.model.case import INTERPRETER, Case, Measurement
from zlgate.model.compiled import Details
from zlgate.model.errors import ZlgateError
from zlgate.tuning.tiles import table
from zlgate.tuning.triton_internals import checked_trials, watch

# About 10 µs of traffic on an HBM3 card. The timer goes by size, not by a trial timing,
# so that noise cannot switch it and a slowdown cannot switch it out of comparison.
_LARGEST_FOR_GRAPH = 32 << 20
_CHOICES = {"timing": ("auto", "events", "graph", "clock"), "cache": ("cold", "warm")}


def measure_kernel(
    bench: Benchmark,
    case: Case,
    params: Sequence[Any],
    named: Mapping[str, Any],
    gpu: Gpu | None,
    *,
    graphs: bool = True,
    quick: bool = False,
) -> tuple[Measurement, list[str]]:
    """The measurement, and what disturbed it. Whatever the user's code raises passes through."""
    for name, choices in _CHOICES.items():
        if getattr(bench, name) not in choices:
            raise ZlgateError(f"`{name}` is {getattr(bench, name)!r}, not one of {choices}")
    if skipped := skip_if_unmet(bench, case, params, named, gpu):
        return Measurement(skipped), []
    try:
        trial = _Trial(bench, params, gpu)
    except NotImplementedError as error:
        return Measurement(case.ended("skipped", str(error) or "not implemented")), []
    case = trial.check(case)
    return trial.time(case, graphs, quick) if case.state == "ok" else (Measurement(case), [])


def skip_if_unmet(
    bench: Benchmark, case: Case, params: Sequence[Any], named: Mapping[str, Any], gpu: Gpu | None
) -> Case | None:
    """The case as skipped, if it does not meet `requires`."""
    if (required := _setting(bench.requires, params)) is None:
        return None
    if not isinstance(required, Requirement):
        raise ZlgateError("`requires` must be a predicate, such as zlgate.all_of(…)")
    if (tree := required.test(named, gpu)).passed:
        return None
    case = replace(case, requires=json.dumps(tree.to_dict()))
    return case.ended("skipped", f"does not apply: {reason(tree)}")


def tiling_of(
    bench: Benchmark, config: dict[str, Any], params: Sequence[Any], gpu: Gpu | None
) -> str | None:
    """The case's tile table, in the words of the card's maker."""
    if bench.tiling is None:
        return None
    return table(bench.tiling(config, *params), gpu.backend if gpu else "cuda")


def _setting(value: Any, params: Sequence[Any]) -> Any:
    return value(*params) if callable(value) else value


def _amount(bench: Benchmark, name: str, params: Sequence[Any]) -> float | None:
    value = _setting(getattr(bench, name), params)
    if value is not None and not 0 <= float(value) < math.inf:
        raise ZlgateError(f"`{name}` is {value!r}, not a count")
    return None if value is None else float(value)


def bound(function: Callable[..., Any], inputs: Any) -> Callable[[], Any]:
    if isinstance(inputs, dict):
        return partial(function, **inputs)
    if inputs is None:
        return function
    return partial(function, *(inputs if isinstance(inputs, tuple | list) else [inputs]))


class _Trial:
    def __init__(self, bench: Benchmark, params: Sequence[Any], gpu: Gpu | None):
        self.bench = bench
        self.params = params
        self.gpu = gpu
        self.inputs = self._new_inputs()
        self.snapshot = Snapshot(arrays_in(self.inputs))
        self.roles = [bench.kernel] + ([bench.reference] if bench.reference else [])
        self.tolerance = _setting(bench.tolerance, params)
        self.outputs: list[Any] = []
        self.size = 0
        self.checked = False
        self.notes: list[str] = []

    def _new_inputs(self) -> Any:
        random.seed(0)
        np.random.seed(0)
        if torch := sys.modules.get("torch"):
            torch.manual_seed(0)
        return self.bench.inputs(*self.params)

    def _results(self, returned: Any, inputs: Any) -> list[Any]:
        """A call that returns nothing leaves its results in its inputs."""
        return arrays_in(inputs) if returned is None else list(leaves(returned))

    def _wait(self) -> None:
        if self.gpu:
            self.gpu.synchronize()

    def check(self, case: Case) -> Case:
        call = bound(self.bench.kernel, self.inputs)
        with watch(binaries=False) as tuning:
            # Compiles and tunes, which may run an in-place kernel many times over.
            poison = memory_poisoner(call())
        self._wait()
        self.snapshot.undo()
        poison()
        self._wait()
        with watch() as launches:
            returned, memory = self.gpu.with_peak_memory(call) if self.gpu else (call(), None)
        self._wait()
        self.outputs = [copy_of(each) for each in self._results(returned, self.inputs)]
        self.snapshot.undo()

        inputs = arrays_in(self.inputs)
        written = [inputs[position] for position in self.snapshot.changed]
        arrays = inputs + (written if returned is None else arrays_in(returned))
        self.size = sum(map(size_in_bytes, arrays))
        if self.bench.timing == "auto" and arrays and all(map(on_host, arrays)):
            self.gpu = memory = None
        declared = _amount(self.bench, "bytes", self.params)
        case = replace(
            case,
            bytes=(self.size if declared is None else declared) or None,
            flops=_amount(self.bench, "flops", self.params),
            memory_bytes=memory,
            config=launches.config,
            timer=INTERPRETER if launches.interpreted else None,
        )
        judge = self._judge(returned) if self.bench.reference else None
        fault = judge(self.outputs) if judge else None
        case.checked = self.checked
        trials = list(checked_trials(tuning, partial(self._is_right, call, poison, judge)))
        if any(each.seconds and each.valid is False for each in trials):
            self.notes.append("The tuner has a config that gives a wrong result")
        if launches.unreadable:
            self.notes.append(f"Registers and spills are unknown ({launches.unreadable:.200})")
        config = {key: value for each in launches.configs.values() for key, value in each.items()}
        tiling = tiling_of(self.bench, config, self.params, self.gpu)
        case.details = Details(launches.launches, trials, tiling).to_json()
        return case.ended("wrong", fault) if fault else case

    def _judge(self, returned: Any) -> Callable[[list[Any]], str | None]:
        """Runs the reference, and gives the function that says what is wrong with some outputs."""
        assert self.bench.reference is not None
        answer = bound(self.bench.reference, self.inputs)()
        expected = [copy_of(each) for each in self._results(answer, self.inputs)]
        written = sorted(self.snapshot.changed) if returned is None and answer is not None else None
        self.snapshot.undo()
        self.checked = answer is not None or bool(self.snapshot.changed)
        if (
            isinstance(returned, dict)
            and isinstance(answer, dict)
            and returned.keys() != answer.keys()
        ):
            return lambda _: (
                f"gave the keys {list(returned)}, but the reference gives {list(answer)}"
            )

        def fault(outputs: list[Any]) -> str | None:
            ours = outputs if written is None else [outputs[position] for position in written]
            return mismatch(ours, expected, self.tolerance)

        return fault

    def _is_right(
        self,
        call: Callable[[], Any],
        poison: Callable[[], None],
        judge: Callable[[list[Any]], str | None] | None,
    ) -> bool | None:
        if judge is None:
            return None
        poison()
        self._wait()
        fault = judge(self._results(call(), self.inputs))
        self.snapshot.undo()
        return fault is None

    def time(self, case: Case, graphs: bool, quick: bool) -> tuple[Measurement, list[str]]:
        gpu = None if case.timer == INTERPRETER else self.gpu
        timer = self.bench.timing if gpu else "clock"
        if timer == "auto":
            timer = "graph" if graphs and 0 < self.size <= _LARGEST_FOR_GRAPH else "events"
        cold = gpu is not None and self.bench.cache == "cold"
        samplers: list[timers.Sampler]
        if gpu and timer == "graph":
            rotate = cold or self.snapshot.changed
            buffers = [self._new_inputs() if rotate else self.inputs for _ in range(LAUNCHES)]
            series = [[self._call(role, inputs) for inputs in buffers] for role in self.roles]
            samplers = [Graph(calls, arrays_in(buffers[-1]), gpu, cold) for calls in series]
        elif gpu and timer == "events":
            samplers = [
                timers.events(self._call(r, self.inputs), gpu, cold=cold) for r in self.roles
            ]
        else:
            _settle_malloc()
            samplers = [
                timers.clock(self._call(r, self.inputs), gpu, cold=cold) for r in self.roles
            ]

        seconds = 0 if quick else self.bench.max_seconds
        sampled = take_samples(samplers, gpu, self.bench.noise_percent / 100, seconds)
        disturbances = self.notes
        if self.bench.reference and not case.checked:
            disturbances.append(
                "Unchecked, since the reference returns nothing and changes no input"
            )
        if sampled.throttled:
            disturbances.append(f"The card was throttled ({sampled.throttled}) even on retakes")
        if gpu and gpu.monitor and gpu.monitor.neighbours():
            disturbances.append("Another process was using the card")
        case = replace(case, timer=case.timer or timer, cache="cold" if cold else "warm")
        return Measurement(case, sampled.samples[:1], sampled.samples[1:]), disturbances

    def _call(self, role: Callable[..., Any], inputs: Any) -> timers.Call:
        refresh = partial(self.snapshot.refresh, arrays_in(inputs))
        return timers.Call(bound(role, inputs), refresh if self.snapshot.changed else None)


def _settle_malloc() -> None:
    """glibc maps each large block afresh until a larger one has been freed. Freeing the largest
    that counts keeps a case's time from depending on which cases ran before it."""
    np.empty(31 << 20, dtype=np.uint8)
