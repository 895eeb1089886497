"""Whether pairs of rounds show that the head is not much slower. Without that, a gated suspect
does not pass. Arguments are scores, with one row a round and one column a suspect."""

import numpy as np

from zlgate.judge import ranks
from zlgate.model.ragged import Flags, Floats

FAR = np.log(1.45)
"""A slowdown that no ordinary noise excuses."""

_SHARE_UNDER_LIMIT = {2: 1.0, 4: 0.85, 5: 0.75, 10: 0.65}
"""From this many pairs on, the share of head-minus-base differences that must be under it."""
_LAST_LOOK_FACTOR = 1.5


def level_is_under(head: Floats, base: Floats, limit: Floats, *, last_look: bool) -> Flags:
    """Whether the head's typical round is within `limit` of the base's."""
    pairs = len(head)
    if pairs < 2:
        return np.zeros(len(limit), dtype=bool)
    if last_look:
        return ranks.shift(head, base) < limit + (_LAST_LOOK_FACTOR - 1) * np.minimum(limit, 0.1)
    share = min(share for least, share in _SHARE_UNDER_LIMIT.items() if pairs >= least)
    mostly_under = (ranks.differences(head, base) < limit).mean(axis=0) >= share
    # A case with two modes has many large differences, but the same range on both sides.
    ends = np.maximum(head.min(axis=0) - base.min(axis=0), head.max(axis=0) - base.max(axis=0))
    return mostly_under | (ends < limit / 2)


def is_seldom_slow(head: Floats, base: Floats, limit: Floats, first_pass: Floats) -> Flags:
    """Whether the head's far slower rounds, the first pass included, are few enough to be strays.

    A head that is slow in only some processes, as when a tuner has begun to choose badly, can
    look like the base for a few pairs. Each slow round has to be outweighed by two normal ones.
    """
    pairs = len(head)
    usual = np.sort(base, axis=0)[pairs - 1 - pairs // 5]
    far = usual + np.maximum(limit, FAR)
    slow = (head > far).sum(axis=0)
    return pairs - slow >= 2 + 2 * (slow + (first_pass > far))
