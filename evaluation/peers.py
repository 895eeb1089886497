"""Other gates' rules. Each takes a pull request and returns the indices of the cases it fails."""

import numpy as np
from asv.commands.compare import _is_result_better
from asv_runner.statistics import compute_stats

from evaluation.worlds import PullRequest

ASV_FACTOR = 1.1


def _medians(processes):
    return np.exp(np.median(processes[..., 0, :, :], axis=-1))


def asv(request: PullRequest):
    """asv's own function, on the last base run, with whatever samples the data has."""
    base, head = np.exp(request.baseline[-1, 0]), np.exp(request.head[0])
    failed = []
    for case in np.flatnonzero(np.median(head, axis=1) > np.median(base, axis=1)):
        sides = [side[case].tolist() for side in (base, head)]
        (before, base_stats), (after, head_stats) = (compute_stats(side, 1) for side in sides)
        evidence = (base_stats, sides[0]), (head_stats, sides[1])
        if _is_result_better(before, after, *evidence, ASV_FACTOR):
            failed.append(case)
    return failed


def threshold(request: PullRequest):
    """More than 5% slower than the last base run."""
    return np.flatnonzero(_medians(request.head) > 1.05 * _medians(request.baseline[-1]))


def z_score(request: PullRequest):
    """More than five standard deviations above the baseline's mean."""
    history = _medians(request.baseline)
    if len(history) < 2:
        return []
    limit = history.mean(axis=0) + 5 * history.std(axis=0, ddof=1)
    return np.flatnonzero(_medians(request.head) > limit)
