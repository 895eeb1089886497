"""What Triton compiled for a case, and what its tuner tried."""

import json
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from typing import Any

COMPILED = "compiled"
"""The timer of a case that was only compiled. Its figure is its number of launches."""


@dataclass(frozen=True)
class Launch:
    kernel: str
    registers: int
    spills: int
    """In 32-bit registers."""
    shared_bytes: int
    warps: int
    grid: str
    fingerprint: str
    config: str | None = None
    """Set where every config of an autotuned kernel was compiled, for lack of a card."""


@dataclass(frozen=True)
class Trial:
    kernel: str
    index: int
    config: dict[str, Any]
    seconds: float | None
    valid: bool | None
    """None if there is no reference to check it against."""


@dataclass(frozen=True)
class Details:
    launches: list[Launch] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    tiling: str | None = None
    """The tile table."""
    solution: int | None = None
    """Tensile's index for the case's solution."""

    def to_json(self) -> str | None:
        known = {key: value for key, value in asdict(self).items() if value not in (None, [])}
        return json.dumps(known, default=str) if known else None


@lru_cache(maxsize=256)
def details_of(text: str | None) -> Details:
    data = json.loads(text or "{}")
    launches = [Launch(**each) for each in data.get("launches", [])]
    trials = [Trial(**each) for each in data.get("trials", [])]
    return Details(launches, trials, data.get("tiling"), data.get("solution"))


def format_config(config: dict[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in config.items())
