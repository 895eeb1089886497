"""All that a worker uses of asv-runner's private names. Check it against each new release."""

from collections.abc import Callable
from types import ModuleType, SimpleNamespace
from typing import Any

from asv_runner import _aux, discovery


def update_sys_path(suite: str) -> None:
    """Makes the suite importable, as asv does."""
    _aux.update_sys_path(suite)


def make_benchmark(module: ModuleType, owner: type | None, attribute: str) -> Any:
    """A new asv benchmark object, with a new instance of its class; None if it is none."""
    return discovery._get_benchmark(attribute, module, owner, getattr(owner or module, attribute))


def param_values(benchmark: Any) -> list[list[Any]]:
    """For each parameter. The public `params` holds only their labels."""
    return benchmark._params


def arguments(benchmark: Any) -> tuple[Any, ...]:
    """Of the current case: the result of `setup_cache`, if any, and then the parameters."""
    return benchmark._build_params()


def named_params(benchmark: Any) -> dict[str, Any]:
    return dict(zip(benchmark.param_names, benchmark._current_params, strict=True))


def override_attributes(benchmark: Any, attributes: dict[str, Any]) -> None:
    """Applies what asv's command line sets, such as `repeat` and `cpu_affinity`."""
    _aux.set_cpu_affinity_from_params(attributes)
    benchmark._attr_sources.insert(0, SimpleNamespace(**attributes))


def wrap_setups(benchmark: Any, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> None:
    benchmark._setups = [wrap(setup) for setup in benchmark._setups]


def take_last_param(benchmark: Any) -> Any:
    """Of the current case. `setup`, `teardown`, `skip_params` and `arguments` no longer see it,
    though the benchmark's function still does."""
    *others, last = benchmark._current_params
    function = benchmark.func
    benchmark._current_params = tuple(others)
    benchmark.func = lambda *params: function(*params, last)
    return last
