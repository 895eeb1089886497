"""Which stored runs stand for the head of a change, and which for its base."""

from collections.abc import Collection
from dataclasses import dataclass, field

from zlgate.history.git import Repository
from zlgate.history.parquet import DamagedFile
from zlgate.history.store import History
from zlgate.model.errors import ZlgateError
from zlgate.model.run import Run

MOST_RUNS = 30
MOST_COMMITS = 5000


@dataclass
class Baseline:
    runs: list[Run] = field(default_factory=list)
    """Oldest first."""
    commits_behind: int = 0
    warnings: list[str] = field(default_factory=list)


def latest_runs(history: History, shelf: str, commit: str, edits: str | None) -> list[Run]:
    """The newest run of `commit` with exactly these edits, and those that fill its gaps."""
    wanted = ("dirty", edits) if edits else ("commit", None)
    runs: list[Run] = []
    for entry in reversed(history.entries(shelf, commit)):
        if (entry.kind, entry.tag) != wanted:
            continue
        try:
            run = history.load(entry)
        except DamagedFile as error:
            raise ZlgateError(f"{error} (remove it, or measure the commit again)") from error
        if runs and not run.origin.complete:
            continue
        runs.insert(0, run)
        if run.origin.selection.whole:
            break
    return runs


def head_runs(
    history: History, commit: str, edits: str | None, runner_name: str | None
) -> list[list[Run]]:
    """`latest_runs` on each runner that has some. Runs of the edits come before the commit's."""
    for wanted in dict.fromkeys([edits, None]):
        found = [
            latest_runs(history, shelf, commit, wanted) for shelf in history.shelves(runner_name)
        ]
        if any(found):
            return list(filter(None, found))
    return []


def choose_baseline(
    history: History,
    repository: Repository,
    shelf: str,
    fork: str,
    head_ids: Collection[str] = (),
    most: int = MOST_RUNS,
) -> Baseline:
    """One runner's complete, clean runs of `fork` and its first-parent ancestors."""
    baseline = Baseline()
    damaged: list[DamagedFile] = []
    has_whole_run = False
    for distance, commit in enumerate(repository.first_parents(fork, MOST_COMMITS)):
        for entry in reversed(history.entries(shelf, commit)):
            if entry.kind != "commit":
                continue
            try:
                run = history.load(entry)
            except DamagedFile as error:
                damaged.append(error)
                baseline.warnings.append(f"Left out of the baseline: {error}")
                continue
            if not run.origin.complete or run.origin.id in head_ids:
                continue
            if not baseline.runs:
                baseline.commits_behind = distance
            baseline.runs.insert(0, run)
            has_whole_run = has_whole_run or run.origin.selection.whole
            if len(baseline.runs) >= most and has_whole_run:
                return baseline
    if damaged and not baseline.runs:
        raise ZlgateError(f"{damaged[0]} (remove it, and measure the base again)")
    return baseline
