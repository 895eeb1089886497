"""Checking each config that a tuner timed. The tuner itself never looks at a result."""

import math
from collections.abc import Callable, Iterator

from zlgate.model.compiled import Trial
from zlgate.tuning.launches import Seen, settings_of


def validated(seen: Seen, is_right: Callable[[], bool | None]) -> Iterator[Trial]:
    """`is_right` runs the case once, and compares it with its reference."""
    for tuner, timings in seen.timings.items():
        configs = tuner.configs
        for config, timing in timings.items():
            milliseconds = timing[0] if isinstance(timing, list | tuple) else timing
            ran = 0 < milliseconds < math.inf
            tuner.configs = [config]  # with only one, the tuner just launches it
            try:
                valid = is_right() if ran else False
            finally:
                tuner.configs = configs
            index = configs.index(config) if config in configs else len(configs)
            seconds = milliseconds / 1000 if ran else None
            yield Trial(tuner.base_fn.__name__, index, settings_of(config), seconds, valid)
