"""Figures as people read them. Everywhere else they are in base units."""

import math

from zlgate.model.case import BYTES, BYTES_PER_SECOND, FLOPS, NO_UNIT, SECONDS

_PREFIXES = {
    SECONDS: ((1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    BYTES: ((2.0**30, "GiB"), (2.0**20, "MiB"), (2.0**10, "KiB"), (1.0, "B")),
    BYTES_PER_SECOND: ((1e9, "GB/s"), (1e6, "MB/s")),
    FLOPS: ((1e12, "TFLOPS"), (1e9, "GFLOPS")),
}
_ATTACHED = ("%", "×", "")


def number(value: float) -> str:
    """Three or four significant digits, with no exponent at everyday sizes."""
    size = abs(value)
    if not 1 <= size < 1e15:
        return f"{value:#.3g}" if value else "0"
    return format(value, ".2f" if size < 10 else ".1f" if size < 1000 else ".0f")


def figure(unit: str, *values: float | None) -> str:
    """One figure, or a step between two under one prefix: `93.1 → 110.0 µs`."""
    known = [abs(value) for value in values if value is not None]
    if not known:
        return "N/A"
    if unit in _PREFIXES and max(known) > 1000 * min(known) > 0:
        return " → ".join(figure(unit, value) for value in values)
    size, symbol = _prefix(unit, min(known))
    whole = size == 1 and unit not in (SECONDS, *_ATTACHED) and all(v % 1 == 0 for v in known)
    texts = ["N/A" if v is None else f"{v:.0f}" if whole else number(v / size) for v in values]
    texts[0 if values[-1] is None else -1] += symbol if symbol in _ATTACHED else f" {symbol}"
    return " → ".join(texts)


def _prefix(unit: str, value: float) -> tuple[float, str]:
    prefix = 1.0, "" if unit in ("unit", NO_UNIT) else unit  # "unit" is asv's word for none
    for prefix in _PREFIXES.get(unit, ()):
        if value >= prefix[0]:
            break
    return prefix


def prefixed(unit: str, largest: float) -> tuple[float, str]:
    """What to divide an axis's values by, and the unit that they then have."""
    size, symbol = _prefix(unit, largest)
    if largest and not 1e-3 < largest / size < 1e6:
        power = max(-300, math.floor(math.log10(largest) - math.log10(size)))
        return size * 10.0**power, f"1e{power} {symbol}".strip()
    return size, symbol


def percent(ratio: float) -> str:
    """A ratio as a signed change: 1.182 is `+18.2%`."""
    return f"{round(100 * (ratio - 1), 1) + 0.0:+.1f}%"


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'' if how_many == 1 else 's'}"


def some(names: list[str], most: int = 3) -> str:
    """The first few names, each in backticks, and how many more there are."""
    shown = ", ".join(f"`{name}`" for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
