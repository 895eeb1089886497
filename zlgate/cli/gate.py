"""`compare --base`: from two refs to a verdict, measuring where that is allowed."""

import os
from functools import partial
from pathlib import Path

from zlgate.cli import settings
from zlgate.cli.live import OnThisRunner
from zlgate.cli.output import say
from zlgate.cli.workspace import Workspace
from zlgate.history.baseline import Baseline, choose_baseline, head_runs, latest_runs
from zlgate.history.confirmations import Confirmations
from zlgate.history.store import shelf_of
from zlgate.judge.comparison import NO_BASELINE, judge
from zlgate.judge.policy import read_trailers
from zlgate.model.origin import OWN_HARNESS, Origin, Selection
from zlgate.model.run import Run, overlay
from zlgate.model.units import count
from zlgate.model.verdict import Comparison, Verdict, merge

_PULL_REQUEST_EVENTS = ("pull_request", "pull_request_target", "merge_group")


class Gate:
    def __init__(
        self,
        workspace: Workspace,
        base_ref: str | None,
        head_ref: str | None,
        selection: Selection,
        settings_file: Path | None,
    ):
        self.workspace, self.selection = workspace, selection
        repository = workspace.repository
        self.head = repository.commit(head_ref or "HEAD")
        self.base_ref = base_ref or workspace.main_branch()
        base = repository.commit(self.base_ref)
        self.fork = repository.merge_base(base, self.head)
        self.of_working_tree = head_ref is None
        self.edits = repository.edits() if self.of_working_tree else None

        # A pull request does not get to write its own rules.
        in_pull_request = os.environ.get("GITHUB_EVENT_NAME") in _PULL_REQUEST_EVENTS
        read = partial(repository.read, base) if in_pull_request else settings.from_disk
        found = settings.load(workspace.root, settings_file, read)
        accepted, self.warnings = read_trailers(repository.messages(self.fork, self.head))
        self.settings = found.model_copy(update={"accept": found.accept | accepted})

    def verdict(self, measure: bool | None) -> Verdict:
        """`measure` is True to measure whatever lacks, None only to confirm, False for neither."""
        workspace = self.workspace
        if measure:
            heads = [self._measure_what_lacks()]
        else:
            heads = head_runs(workspace.history, self.head, self.edits, workspace.runner_name)
        if not heads:
            return self._no_head()
        verdict = merge([self._judge(runs, may_measure=measure is not False) for runs in heads])
        verdict.warnings += self.warnings
        if self.edits and heads[0][-1].origin.kind != "dirty" and workspace.repository.modified():
            verdict.warnings.insert(
                0, "This judges the commit, not your uncommitted edits. `zlgate run` measures them."
            )
        return verdict

    def _no_head(self) -> Verdict:
        name = self.workspace.runner_name
        gap = (
            f"There is no run of `{self.head:.7}`{f' on the runner `{name}`' if name else ''}"
            f"{' as the working tree has it now' if self.edits else ''}. "
            f"Measure it with `{'zlgate run' if self.edits else 'asv run'}`, or add `--measure`."
        )
        comparison = Comparison(name or "", head=self.head, base=self.fork, base_ref=self.base_ref)
        return Verdict("inconclusive", [], self.warnings, [gap], [comparison])

    def _baseline(self, head: list[Run]) -> Baseline:
        history, repository = self.workspace.history, self.workspace.repository
        shelf, own = shelf_of(head[-1].origin.runner), {run.origin.id for run in head}
        return choose_baseline(history, repository, shelf, self.fork, own)

    def _suffices(self, run: Run) -> bool:
        taken = run.origin.selection
        return run.origin.complete and (taken.whole or taken == self.selection)

    def _measure_what_lacks(self) -> list[Run]:
        from zlgate.measure.rounds import record

        workspace = self.workspace
        history, machine = workspace.writable_history, workspace.machine
        latest = partial(latest_runs, history, shelf_of(machine.runner), self.head)

        def measure(commit: str) -> None:
            record(workspace.project, history, machine, commit, self.selection, None, say)

        head = (latest(self.edits) if self.edits else []) or latest(None)
        if not (head and head[-1].origin.complete and any(map(self._suffices, head))):
            measure(self.head)
            head = latest(None)
        usable = [run.origin for run in self._baseline(head).runs if self._suffices(run)]
        at_fork = any(each.commit == self.fork and not each.foreign_suite for each in usable)
        if not (at_fork or (usable and self._on_base_branch(head[-1].origin))):
            measure(self.fork)
        return head

    def _on_base_branch(self, head: Origin) -> bool:
        return self.fork == self.head and head.kind != "dirty"

    def _judge(self, runs: list[Run], *, may_measure: bool) -> Verdict:
        head, baseline = overlay(runs), self._baseline(runs)
        origin, warnings = head.origin, baseline.warnings
        decide = partial(judge, head, baseline.runs, self.settings, only=self.selection)
        if origin.harness == OWN_HARNESS and baseline.runs:
            base = self.fork
            if self._on_base_branch(origin):
                base = str(baseline.runs[-1].origin.commit)
            budget = self.settings.confirmation_budget(head.table.num_rows)
            with OnThisRunner(self.workspace, origin, base, budget, may_measure) as live:
                rounds = Confirmations(self.workspace.history, origin, base, live.measure)
                try:
                    verdict = decide(rounds)
                finally:
                    rounds.store(live.disturbances)
                warnings += [*rounds.warnings, *live.disturbances, *live.obstacles]
        else:
            verdict = decide(None)

        comparison = verdict.comparisons[0]
        comparison.base_ref, comparison.commits_behind = self.base_ref, baseline.commits_behind
        comparison.base = str(baseline.runs[-1].origin.commit) if baseline.runs else self.fork
        if baseline.commits_behind and not self._on_base_branch(origin):
            warnings.append(
                f"The merge base `{self.fork:.7}` has no run, so the baseline ends "
                f"{count(baseline.commits_behind, 'commit')} earlier, and what `{self.base_ref}` "
                "did in between shows as this change's. `--measure` measures the merge base."
            )
        for texts in (verdict.gaps, verdict.warnings):
            texts[:] = [self._no_baseline(origin) if t == NO_BASELINE else t for t in texts]
        verdict.warnings += warnings
        return verdict

    def _no_baseline(self, head: Origin) -> str:
        how = "Add `--measure`" if head.harness == OWN_HARNESS else "Import one with `--commit`"
        shallow = " This clone is shallow: `fetch-depth: 0` may reach one."
        return (
            f"There is no baseline: `{self.base_ref}` has no other run at or before "
            f"`{self.fork:.7}` on the runner `{head.runner}`. {how}."
            f"{shallow * self.workspace.repository.shallow}"
        )
