"""Where a run comes from: its commit, its runner and its conditions."""

import re
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, Self

from zlgate.model.case import Case
from zlgate.model.errors import ZlgateError

Kind = Literal["commit", "dirty", "confirm-base", "confirm-head"]
DEFAULT_RUNNER = "default"
OWN_HARNESS = "zlgate"
MEASURED_PEAK = "measured copy"


@dataclass(frozen=True)
class Runner:
    """What makes timings comparable. Host names are left out, since CI hosts come and go."""

    name: str = DEFAULT_RUNNER
    device: str = ""
    backend: str = ""

    def __str__(self) -> str:
        name = "" if self.name == DEFAULT_RUNNER and self.device else self.name
        return " on ".join(part for part in (name, self.device) if part)


@dataclass(frozen=True)
class Selection:
    """The part of a suite that was asked for. With no patterns, all of it."""

    patterns: tuple[str, ...] = ()
    asv_names_only: bool = False
    """asv matches its own benchmark names; zlgate also matches case ids."""

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                message = f"--bench {pattern!r} is not a regular expression: {error}"
                raise ZlgateError(message) from error

    @property
    def whole(self) -> bool:
        return not self.patterns

    def takes(self, case: Case) -> bool:
        if self.whole:
            return True
        names = [case.benchmark or case.id] + ([] if self.asv_names_only else [case.id])
        return any(re.search(pattern, name) for pattern in self.patterns for name in names)

    def joined(self, others: "list[Selection]") -> "Selection":
        """What this selection and the others take between them."""
        parts = [self, *others]
        if any(part.whole for part in parts):
            return Selection()
        patterns = dict.fromkeys(pattern for part in parts for pattern in part.patterns)
        return Selection(tuple(patterns), all(part.asv_names_only for part in parts))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class Origin:
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    recorded_at: str = field(default_factory=_now)
    commit: str | None = None
    runner: Runner = Runner()
    kind: Kind = "commit"
    harness: str = "plain"
    """`zlgate` if it was measured from the repository's suite, else the imported format."""
    file: str | None = None
    complete: bool = True
    selection: Selection = field(default_factory=Selection)
    edits: str | None = None
    """For a dirty run, a digest of the uncommitted edits."""
    foreign_suite: bool = False
    """Whether the suite differed from the commit's own, as under `asv run OLD^!`."""
    confirms: str | None = None
    """For confirmation rounds, a digest of the comparison that asked for them."""
    conditions: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The inverse of `dataclasses.asdict`. Keys of later releases are passed over."""
        known = {key: value for key, value in data.items() if key in cls.__dataclass_fields__}
        selection = data["selection"]
        known["runner"] = Runner(**data["runner"])
        known["selection"] = Selection(tuple(selection["patterns"]), selection["asv_names_only"])
        known["warnings"] = tuple(data["warnings"])
        return cls(**known)
