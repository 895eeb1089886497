"""`compare --base`: from two refs to a verdict, measuring where that is allowed."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from zlgate.cli import settings
from zlgate.cli.live import OnThisRunner
from zlgate.cli.output import say
from zlgate.cli.workspace import Workspace
from zlgate.github.event import Event
from zlgate.history.baseline import Baseline, choose_baseline, head_runs
from zlgate.history.confirmations import Confirmations
from zlgate.history.store import partition_of, pull_request_tag
from zlgate.judge.comparison import NO_BASELINE, hold_to_last_commit, judge
from zlgate.judge.merging import merge
from zlgate.judge.policy import read_trailers
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import DEFAULT_RUNNER, OWN_HARNESS, Origin
from zlgate.model.progress import if_slow
from zlgate.model.run import Run, coverage, overlay
from zlgate.model.selection import Selection
from zlgate.model.units import count
from zlgate.model.verdict import Comparison, Verdict

ACCEPT_LABEL = "perf-accept"


class Gate:
    def __init__(
        self,
        workspace: Workspace,
        base_ref: str | None,
        head_ref: str | None,
        selection: Selection,
        settings_file: Path | None,
        labels: Callable[[], list[str]] = list,
    ):
        self.workspace = workspace
        self.selection = selection
        repository = workspace.repository
        self.head = repository.commit(head_ref or "HEAD")
        event = Event.of_this_job()
        if event.base_ref and base_ref in (None, event.base_ref, f"origin/{event.base_ref}"):
            self.base_ref = event.base_ref
            base = event.base_commit(repository, self.head)
            self._pinned = False
        else:
            self.base_ref = base_ref or workspace.main_branch()
            base = repository.commit(self.base_ref)
            self._pinned = repository.is_tag(self.base_ref)
        # A tag stands for itself, even on a release branch. Its settings are out of date, though.
        self.fork = base if self._pinned else repository.merge_base(base, self.head)
        if self._pinned and event.base_ref:
            base = event.base_commit(repository, self.head)
        self.edits = None if head_ref else repository.edits()
        self._edited = self.edits is not None and repository.modified()

        # A pull request does not get to write its own rules.
        read = partial(repository.read, base) if pull_request_tag() else settings.from_disk
        found = settings.load(workspace.root, settings_file, read)
        accepted, self.warnings = read_trailers(repository.messages(self.fork, self.head))
        if repository.is_behind_origin(self.base_ref, self.fork, self.head):
            self.warnings.append(
                f"The head has commits of `origin/{self.base_ref}` that `{self.base_ref}` lacks, "
                f"and is judged for them too. Try `--base origin/{self.base_ref}`."
            )
        if ACCEPT_LABEL in labels():
            accepted = {"*": f"the label `{ACCEPT_LABEL}`", **accepted}
        self.settings = found.model_copy(update={"accept": found.accept | accepted})

    def verdict(self, measure: bool | None) -> Verdict:
        """`measure` is True to measure whatever lacks, None only to confirm, False for neither."""
        workspace = self.workspace
        if measure:
            heads = [self._measure_what_lacks()]
        else:
            name = workspace.runner_name
            shard = self.selection.shard
            with if_slow("Reading the history", say):
                heads = head_runs(workspace.history, self.head, self.edits, name, shard)
        of_commit = bool(heads) and heads[0][-1].origin.kind != "dirty"
        # With no commit of its own, the change is nothing but its edits.
        if not heads or (of_commit and self._edited and self.fork == self.head):
            return self._no_head()
        parts = (part for runs in heads for part in self._by_shard(runs))
        verdicts = [self._judge(*part, may_measure=measure is not False) for part in parts]
        verdict = merge(verdicts, every_shard=self.selection.shard is None)
        verdict.warnings += self.warnings
        if of_commit and self._edited:
            verdict.warnings.insert(
                0, "This judges the commit, not your uncommitted edits. `zlgate run` measures them."
            )
        return verdict

    def _by_shard(self, runs: list[Run]) -> Iterator[tuple[list[Run], Selection]]:
        """Shards are judged apart, as their own jobs did, and so find their stored rounds."""
        newest = runs[-1].origin.selection.shard
        if self.selection.shard or not newest:
            yield runs, self.selection
            return
        for shard in ((number, newest[1]) for number in range(1, newest[1] + 1)):
            if own := [run for run in runs if run.origin.selection.shard in (shard, None)]:
                yield own, replace(self.selection, shard=shard)

    def _no_head(self) -> Verdict:
        workspace = self.workspace
        name = self.workspace.runner_name
        if not workspace.history.partitions():  # each worktree and project has its own, by default
            say(f"The history {workspace.history} is empty.")
        how = f"Measure it with `{'zlgate run' if self.edits else workspace.measuring_command}`"
        can_measure = workspace.has_suite or self.settings.harness
        gap = (
            f"There is no run of `{self.head:.7}`{f' on the runner `{name}`' if name else ''}"
            f"{' as the working tree has it now' if self.edits else ''}. "
        ) + (f"{how}, or add `--measure`." if can_measure else "`zlgate import` stores one.")
        comparison = Comparison(name or "", head=self.head, base=self.fork, base_ref=self.base_ref)
        comparison.runner_name = name or ""
        comparison.shard = self.selection.shard
        return Verdict("inconclusive", [], self.warnings, [gap], [comparison])

    def _baseline(self, head: list[Run]) -> Baseline:
        history = self.workspace.history
        repository = self.workspace.repository
        partition = partition_of(head[-1].origin.runner)
        own = {run.origin.id for run in head}
        most = self.settings.drift_runs
        with if_slow("Reading the baseline", say):
            baseline = choose_baseline(history, repository, partition, self.fork, own, most)
        # On the base branch, measuring a commit twice must not make it its own baseline.
        earlier = [run for run in baseline.runs if run.origin.commit != self.head]
        if self._on_base_branch(head[-1].origin) and earlier:
            baseline.runs = earlier
        return baseline

    def _covered_by(self, runs: list[Run]) -> bool:
        return (
            bool(runs)
            and all(r.origin.complete for r in runs)
            and coverage(runs).covers(self.selection)
        )

    def _measure_what_lacks(self) -> list[Run]:
        workspace = self.workspace
        history = self.workspace.writable_history
        if self.settings.harness:
            from zlgate.cli.harness import record_with

            measure = partial(record_with, self.settings.harness, workspace)
        else:
            from zlgate.measure.rounds import record

            tools = workspace.project, history, workspace.machine
            measure = partial(record, *tools, selection=self.selection, rounds=None, say=say)

        def latest(edits: str | None) -> list[Run]:
            name = workspace.runner_name or DEFAULT_RUNNER
            found = head_runs(history, self.head, edits, name, self.selection.shard)
            if not self.settings.harness:  # whose device is known only from its results
                found = [
                    runs for runs in found if runs[-1].origin.runner == workspace.machine.runner
                ]
            return max(found, key=lambda runs: runs[-1].origin.recorded_at, default=[])

        head = latest(self.edits)
        only_edits = self._edited and self.fork == self.head
        if not self._covered_by(head) or (only_edits and head[-1].origin.kind != "dirty"):
            measure(None if only_edits else self.head)
            head = latest(self.edits if only_edits else None)
        if not head:
            raise ZlgateError("the working tree changed while it was being measured")
        usable = self._baseline(head).runs
        if not self._on_base_branch(head[-1].origin):
            own = (run for run in usable if not run.origin.foreign_suite)
            usable = [run for run in own if run.origin.commit == self.fork]
        if not self._covered_by(usable):
            measure(self.fork)
        return head

    def _on_base_branch(self, head: Origin) -> bool:
        return self.fork == self.head and head.kind != "dirty"

    def _judge(self, runs: list[Run], only: Selection, *, may_measure: bool) -> Verdict:
        head = overlay(runs)
        baseline = self._baseline(runs)
        origin = head.origin
        warnings = baseline.warnings
        decide = partial(judge, head, baseline.runs, self.settings, only=only)
        harness = None if origin.harness == OWN_HARNESS else self.settings.harness
        if (harness or origin.harness == OWN_HARNESS) and baseline.runs:
            base = self.fork
            if self._on_base_branch(origin):
                base = str(baseline.runs[-1].origin.commit)
            budget = self.settings.confirmation_budget(head.table.num_rows)
            with OnThisRunner(self.workspace, origin, base, budget, may_measure, harness) as live:
                rounds = Confirmations(self.workspace.history, origin, base, live.measure)
                try:
                    verdict = decide(rounds)
                finally:
                    rounds.store(live.disturbances)
                warnings += [*rounds.warnings, *live.disturbances, *live.obstacles]
        else:
            verdict = decide(None)
        if self._pinned and baseline.runs:
            hold_to_last_commit(verdict, head, baseline.runs, self.settings, only)

        comparison = verdict.comparisons[0]
        comparison.base_ref = self.base_ref
        comparison.commits_behind = baseline.commits_behind
        comparison.base = str(baseline.runs[-1].origin.commit) if baseline.runs else self.fork
        if baseline.commits_behind and not self._on_base_branch(origin):
            fork = "tag's commit" if self._pinned else "merge base"
            warnings.append(
                f"The {fork} `{self.fork:.7}` has no run, so the baseline ends "
                f"{count(baseline.commits_behind, 'commit')} earlier, and what `{self.base_ref}` "
                f"did in between shows as this change's. `--measure` measures the {fork}."
            )
        for texts in (verdict.gaps, verdict.warnings):
            texts[:] = [self._no_baseline(origin) if t == NO_BASELINE else t for t in texts]
        verdict.warnings += warnings
        return verdict

    def _no_baseline(self, head: Origin) -> str:
        can_measure = head.harness == OWN_HARNESS or self.settings.harness
        how = "Add `--measure`" if can_measure else "Import one with `--commit`"
        shallow = " This clone is shallow: `fetch-depth: 0` may reach one."
        return (
            f"There is no baseline: `{self.base_ref}` has no other run at or before "
            f"`{self.fork:.7}` on the runner `{head.runner}`. {how}."
            f"{shallow * self.workspace.repository.shallow}"
        )
