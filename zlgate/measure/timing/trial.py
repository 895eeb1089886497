"""One round of one `Kernel` case: require, check, time, and check again."""

import json
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from zlgate.measure.gpu.interface import Gpu
from zlgate.measure.lazy import refuse_lazy
from zlgate.measure.requirements import Requirement, reason
from zlgate.measure.timing import timers
from zlgate.measure.timing.arrays import memory_poisoner, on_host, size_in_bytes
from zlgate.measure.timing.benchmark import Benchmark
from zlgate.measure.timing.check import Check
from zlgate.measure.timing.graph import LAUNCHES, Graph
from zlgate.measure.timing.inputs import Inputs, as_arguments, bound
from zlgate.measure.timing.nested import Path, arrays_in, holds_arrays
from zlgate.measure.timing.randomness import seed_globally
from zlgate.measure.timing.results import Comparison, Result, result_of
from zlgate.measure.timing.sampling import take_samples
from zlgate.model.case import INTERPRETER, Case, Measurement
from zlgate.model.compiled import Details, Trial
from zlgate.model.errors import ZlgateError
from zlgate.tuning.tiles import table
from zlgate.tuning.triton_internals import Activity, checked_trials, watch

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
    case = trial.check_before(case)
    if case.failed:
        return Measurement(case), []
    measurement = trial.time(case, graphs, quick)
    if case.checked and (fault := trial.check_after()):
        return Measurement(case.ended("wrong", fault)), []
    return measurement, trial.warnings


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


class _Trial:
    def __init__(self, bench: Benchmark, params: Sequence[Any], gpu: Gpu | None):
        self.bench = bench
        self.params = params
        self.gpu = gpu
        self.inputs = self._new_inputs()
        self.keeps_arrays = holds_arrays(vars(bench).values())
        self.roles = [bench.kernel] + ([bench.reference] if bench.reference else [])
        self.comparison = Comparison(_setting(bench.tolerance, params))
        self.check: Check | None = None
        self.size = 0
        self.notes: list[str] = []
        self.buffers: list[Inputs] = []
        """A graph's. They stay alive, so that no later inputs get their addresses."""

    @property
    def warnings(self) -> list[str]:
        return [*self.comparison.notes, *self.notes]

    def _new_inputs(self, seed: int = 0, only: Collection[Path] | None = None) -> Inputs:
        seed_globally(seed)
        made = self.bench.inputs(*self.params)
        owners = [self.bench, *type(self.bench).__mro__]
        kept = [value for owner in owners for value in vars(owner).values()]
        kept += arrays_in([value for value in vars(self.bench).values() if holds_arrays([value])])
        return Inputs(as_arguments(made), seed, kept, only)

    def _synchronize(self) -> None:
        if self.gpu:
            self.gpu.synchronize()

    def check_before(self, case: Case) -> Case:
        """Compiles and tunes the kernel, describes one call of it, and checks that call."""
        call = bound(self.bench.kernel, self.inputs.arguments)
        with watch(binaries=False) as tuning:
            returned = call()  # a tuner may run an in-place kernel many times over
        refuse_lazy(returned, "`kernel`")
        poison = memory_poisoner(arrays_in(returned))
        del returned
        self._synchronize()
        self.inputs.undo()
        self.inputs.rewind()
        poison()
        self._synchronize()
        with watch() as activity:
            returned, memory = self.gpu.with_peak_memory(call) if self.gpu else (call(), None)
        self._synchronize()
        ours = result_of(returned if self.bench.reference else None, self.inputs)
        case = self._described(case, returned, memory, activity)
        del returned

        fault = None
        if self.bench.reference:
            self.check = Check(
                self.bench.kernel, self.bench.reference, self.comparison, self._synchronize, poison
            )
            theirs = self.check.run_reference(self.inputs)
            case.checked = theirs.outputs is not None or bool(theirs.changes or ours.changes)
            fault = self.comparison.fault(ours, theirs, self.inputs)
            trials = self._tuner_trials(tuning, self.check, theirs)
        else:
            trials = list(checked_trials(tuning, lambda: None))
        if self.bench.reference and not case.checked:
            self.notes.append("Unchecked, since the reference returns nothing and changes no input")
        if activity.unreadable:
            self.notes.append(f"Registers and spills are unknown ({activity.unreadable:.200})")
        config = {key: value for each in activity.configs.values() for key, value in each.items()}
        tiling = tiling_of(self.bench, config, self.params, self.gpu)
        case.details = Details(activity.launches, trials, tiling).to_json()
        return case.ended("wrong", fault) if fault else case

    def _described(self, case: Case, returned: Any, memory: int | None, activity: Activity) -> Case:
        inputs = self.inputs.arrays()
        written = [array for path, array in inputs.items() if path in self.inputs.written]
        arrays = [*inputs.values(), *(written if returned is None else arrays_in(returned))]
        self.size = sum(map(size_in_bytes, arrays))
        if self.bench.timing == "auto" and arrays and all(map(on_host, arrays)):
            self.gpu = None
            memory = None
        declared = _amount(self.bench, "bytes", self.params)
        return replace(
            case,
            bytes=(self.size if declared is None else declared) or None,
            flops=_amount(self.bench, "flops", self.params),
            memory_bytes=memory,
            config=activity.config,
            timer=INTERPRETER if activity.interpreted else None,
        )

    def _tuner_trials(self, tuning: Activity, check: Check, theirs: Result) -> list[Trial]:
        def is_right() -> bool:
            return self.comparison.fault(check.run_kernel(self.inputs), theirs, self.inputs) is None

        trials = list(checked_trials(tuning, is_right))
        if any(each.seconds and each.valid is False for each in trials):
            self.notes.append("The tuner has a config that gives a wrong result")
        return trials

    def check_after(self) -> str | None:
        assert self.check is not None
        timed = self.buffers[-1] if self.buffers else self.inputs
        return self.check.after_timing(
            timed, lambda: self._new_inputs(seed=1), keeps_arrays=self.keeps_arrays
        )

    def time(self, case: Case, graphs: bool, quick: bool) -> Measurement:
        gpu = None if case.timer == INTERPRETER else self.gpu
        timer = self.bench.timing if gpu else "clock"
        if timer == "auto":
            timer = "graph" if graphs and 0 < self.size <= _LARGEST_FOR_GRAPH else "events"
        cold = gpu is not None and self.bench.cache == "cold"
        samplers = self._samplers(timer, gpu, cold)
        seconds = 0 if quick else self.bench.max_seconds
        sampled = take_samples(samplers, gpu, self.bench.noise_percent / 100, seconds)
        if sampled.throttled:
            self.notes.append(f"The card was throttled ({sampled.throttled}) even on retakes")
        if gpu and gpu.monitor and gpu.monitor.neighbours():
            self.notes.append("Another process was using the card")
        case = replace(case, timer=case.timer or timer, cache="cold" if cold else "warm")
        return Measurement(case, sampled.samples[:1], sampled.samples[1:])

    def _samplers(self, timer: str, gpu: Gpu | None, cold: bool) -> list[timers.Sampler]:
        """One for each role."""
        if gpu and timer == "graph":
            self.buffers = self._graph_buffers(cold)
            series = [[self._call(role, each) for each in self.buffers] for role in self.roles]
            return [Graph(calls, self.buffers, gpu, cold) for calls in series]
        calls = [self._call(role, self.inputs) for role in self.roles]
        if gpu and timer == "events":
            return [timers.events(call, gpu, cold=cold) for call in calls]
        _settle_malloc()
        return [timers.clock(call, gpu, cold=cold) for call in calls]

    def _graph_buffers(self, cold: bool) -> list[Inputs]:
        written = self.inputs.written
        if not (cold or written):
            return [self.inputs] * LAUNCHES
        # Only the last is checked afterwards, and needs a copy of all that it holds.
        return [*(self._new_inputs(only=written) for _ in range(LAUNCHES - 1)), self._new_inputs()]

    def _call(self, role: Callable[..., Any], inputs: Inputs) -> timers.Call:
        return timers.Call(bound(role, inputs.arguments), inputs.refresher(self.inputs.written))


def _settle_malloc() -> None:
    """glibc maps each large block afresh until a larger one has been freed. Freeing the largest
    that counts keeps a case's time from depending on which cases ran before it."""
    np.empty(31 << 20, dtype=np.uint8)
