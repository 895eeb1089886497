"""`zlgate compare OLD NEW`: the gate on two result files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from zlgate.gate import settings
from zlgate.gate.importing import read_with_progress
from zlgate.gate.workspace import Workspace
from zlgate.judge.comparison import Context, judge
from zlgate.judge.lineup import Lineup
from zlgate.model.notes import Caveat
from zlgate.model.selection import Selection
from zlgate.model.verdict import Verdict


def compare_files(
    workspace: Workspace,
    files: Sequence[Path],
    hints: dict[str, Any],
    settings_file: Path | None,
    selection: Selection,
) -> Verdict:
    policy = settings.load(workspace.root, settings_file)
    old, new = (read_with_progress(file, hints, workspace.say) for file in files)
    base, head = map(str, files)
    only_in_old = [text for text in old.origin.warnings if text not in new.origin.warnings]
    notes = [Caveat.IN_FILE(file=base, text=text) for text in only_in_old]
    return judge(Lineup(new, [old], policy, selection), None, Context(head, base, last_notes=notes))
