"""The trailers of commit messages: `Perf-Accept` and `Perf-Rename`."""

import re

from zlgate.judge.policy import bound_of, widest
from zlgate.model.notes import Caveat, Note
from zlgate.model.renames import Rename

ACCEPT = "Perf-Accept"
RENAME = "Perf-Rename"
_LIKE_A_BOUND = re.compile(
    r"([+-]?[\d.,]+\s*\S?|[^:]{0,12}\d\s*(%|percent|x|×))\s*:", re.IGNORECASE
)


def _values(key: str, messages: str) -> list[str]:
    found = re.findall(rf"^{key}[ \t]*:(.*)$", messages, re.IGNORECASE | re.MULTILINE)
    return [text.strip() for text in found]


def read_trailers(messages: str) -> tuple[dict[str, str], list[Note]]:
    """The globs and reasons of `Perf-Accept` trailers, and a warning for each malformed one."""
    accepted: dict[str, str] = {}
    warnings = []
    for text in _values(ACCEPT, messages):
        glob, _, reason = (part.strip() for part in text.partition(": "))
        words = reason if bound_of(reason) is None else reason.partition("%")[2].lstrip(": ")
        is_mistyped_bound = bound_of(reason) is None and _LIKE_A_BOUND.match(reason)
        if glob and words not in ("", "<reason>") and not is_mistyped_bound:
            accepted[glob] = widest([accepted.get(glob, reason), reason])
        else:
            form = "GLOB: +20%: reason" if words != reason or is_mistyped_bound else "GLOB: reason"
            warnings.append(Caveat.BAD_TRAILER(key=ACCEPT, text=text, form=form))
    return accepted, warnings


def read_renames(messages: str) -> tuple[list[Rename], list[Note]]:
    renames = []
    warnings = []
    for text in _values(RENAME, messages):
        names = [name.strip() for name in text.split(": ")]
        if len(names) == 2 and all(names):
            renames.append(Rename(*names))
        else:
            warnings.append(Caveat.BAD_TRAILER(key=RENAME, text=text, form="OLD: NEW"))
    return renames, warnings
