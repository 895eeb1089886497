"""What a result file's name says of the op in it, once its run's number is taken out."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath

_ORDINAL = r"first|second|third|fourth|fifth"
_ONLY_A_NUMBER = re.compile(
    rf"(r|rep|repeat|take|try|iter|iteration|sample|results?|out|output|bench|log)?[-_. ]?\d+"
    rf"|{_ORDINAL}",
    re.IGNORECASE,
)
_RUN_NUMBER = re.compile(
    r"(?<![a-z\d])(run|round|trial|attempt|repetition)[-_. ]?\d+(?![a-z\d])"
    r"|(?<!\d)20\d\d-?[01]\d-?[0-3]\d([-_T ]\d\d[-:.]?\d\d([-:.]?\d\d)?Z?)?(?!\d)"
    r"| \(\d+\)$",
    re.IGNORECASE,
)
_LAST_NUMBER = re.compile(r"(.+?)[-_. ](?:r|rep|repeat|try|take|iter)?(\d+)")
# As `--output-dir` names them, with eight random characters.
_TRITONBENCH = re.compile(r"op_(.+)_[a-z\d_]{8}")


def op_in_name(name: str) -> str:
    """`softmax` for `softmax-run2`, and nothing for `run2`. `conv2` and `head-64` stay whole."""
    if match := _TRITONBENCH.fullmatch(name):
        return match[1]
    parts = (part.strip("-_. ") for part in _RUN_NUMBER.sub("\0", name).split("\0"))
    return "" if _ONLY_A_NUMBER.fullmatch(name) else "-".join(filter(None, parts))


def ops_of_files(paths: Sequence[PurePath]) -> list[str]:
    """Files with the same result are repetitions, whatever folders they are in.

    So are `softmax-1` and `softmax-2`: last numbers that count up from 0 or 1 are no sizes.
    """
    names = [op_in_name(path.stem) for path in paths]
    matches = [_LAST_NUMBER.fullmatch(name) for name in names]
    numbers = defaultdict(set)
    for match in filter(None, matches):
        numbers[match[1]].add(int(match[2]))
    counting = {
        name
        for name, found in numbers.items()
        if len(found) > 1 and min(found) <= 1 and max(found) - min(found) == len(found) - 1
    }
    return [
        match[1] if match and match[1] in counting else name
        for name, match in zip(names, matches, strict=True)
    ]
