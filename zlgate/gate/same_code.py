"""A base that is now as slow as the head: has the machine changed, or did one code run twice?"""

from zlgate.gate.confirmations import Confirmations
from zlgate.history.git import Repository
from zlgate.judge.causes import environment_changes
from zlgate.judge.lineup import Lineup

_DOCUMENTS = (".md", ".rst", ".png", ".svg")


def code_changed(repository: Repository, commit: str, other: str | None) -> list[str]:
    """The files that differ, documents aside. None is the working tree."""
    changed = repository.changed(commit, other)
    return [name for name in changed if not name.lower().endswith(_DOCUMENTS)]


def may_move(
    repository: Repository, lineup: Lineup, base: str, rounds: Confirmations, is_stale: bool
) -> bool:
    """Whether the change is known not to be why. `is_stale` says that the base has no run."""
    head = lineup.head.origin
    if not rounds.has_pairs:
        return False
    changed = code_changed(repository, base, None if head.kind == "dirty" else head.commit)
    if not changed and head.kind != "dirty":
        return True
    # Only imports are traced, so any other file may have reached both sides by another way.
    is_traced = all(name.endswith(".py") for name in changed)
    has_reason = is_stale or bool(environment_changes(lineup.baseline[-1].origin, head))
    return rounds.ran_own_code and (is_traced or has_reason)
