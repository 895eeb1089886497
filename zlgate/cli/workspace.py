"""The project around the current folder."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from zlgate.cli.output import say
from zlgate.history.baseline import head_runs
from zlgate.history.git import DEEPEN, Repository
from zlgate.history.journal import recover
from zlgate.history.location import conf_file, open_history, project_root, state_folder
from zlgate.history.store import History, marked_for_job
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import Origin
from zlgate.model.progress import if_slow
from zlgate.model.run import Run, overlay
from zlgate.model.units import count

if TYPE_CHECKING:
    from zlgate.measure.machine import Machine
    from zlgate.measure.project import Project
    from zlgate.model.timeline import Trend


class Workspace:
    def __init__(self, history: str | None, runner_name: str | None):
        self.root = project_root(Path.cwd())
        self.runner_name = runner_name
        self._history = history

    @cached_property
    def repository(self) -> Repository:
        return Repository.around(self.root)

    @cached_property
    def history(self) -> History:
        history = open_history(self.root, self._history)
        recover(self.root, history, say)
        return history

    @property
    def writable_history(self) -> History:
        if Path(str(self.history)).is_relative_to(self.root / ".zlgate"):
            state_folder(self.root)
        return self.history

    @property
    def has_suite(self) -> bool:
        return conf_file(self.root) is not None

    @property
    def measuring_command(self) -> str:
        return "asv run" if self.has_suite else "zlgate run"

    @cached_property
    def project(self) -> "Project":
        from zlgate.measure.project import Project

        return Project.at(self.root)

    @cached_property
    def machine(self) -> "Machine":
        from zlgate.measure.machine import probe

        return probe(self.runner_name, self.project.variables, say)

    def store(self, run: Run, origin: Origin) -> Run:
        run = run.with_origin(**vars(marked_for_job(origin)))
        self.writable_history.add(run)
        return run

    def run_of(self, ref: str | None) -> Run | None:
        """The latest run of a commit, or of the working tree. Says so if there is none."""
        try:
            commit = self.repository.commit(ref or "HEAD")
        except ZlgateError as error:
            raise ZlgateError(f"there is no file {ref}, and {error}" if ref else error) from error
        edits = None if ref else self.repository.edits()
        runs = [overlay(each) for each in head_runs(self.history, commit, edits, self.runner_name)]
        if not runs:
            say(f"There is no run of {commit:.8} in {self.history}. {self._how_to_measure}")
            return None
        runs.sort(key=lambda run: run.origin.recorded_at)
        if others := [str(run.origin.runner) for run in runs[:-1]]:
            say(f"Also measured on {', '.join(others)}. Choose with --runner.")
        return runs[-1]

    def trends(self, branch: str, settings_file: Path | None) -> list["Trend"]:
        """What happened on each runner along a branch. Says so if nothing is known."""
        from zlgate.cli import settings
        from zlgate.history.timelines import read_timelines
        from zlgate.judge.steps import trend_of

        policy = settings.load(self.root, settings_file)
        commits = self.repository.log(self.repository.commit(branch))
        if self.repository.shallow:
            say(
                f"warning: this clone is shallow, and has {count(len(commits), 'commit')}. {DEEPEN}"
            )
        timelines = read_timelines(self.history, commits, self.runner_name, say)
        if not timelines:
            runner = f" on the runner `{self.runner_name}`" if self.runner_name else ""
            say(f"There is no run of {branch}{runner} in {self.history}. {self._how_to_measure}")
        with if_slow("Finding steps", say):
            return [trend_of(timeline, policy) for timeline in timelines]

    @property
    def _how_to_measure(self) -> str:
        return f"`{self.measuring_command}` measures one, and `zlgate import` stores one."

    def main_branch(self) -> str:
        repository = self.repository
        remote = repository.git(
            "for-each-ref", "--format=%(symref:lstrip=3)", "refs/remotes/origin/HEAD"
        )
        for name in ("main", "master", *remote.split()):
            with suppress(ZlgateError):
                repository.commit(name)
                return name
        repository.commit("HEAD")
        raise ZlgateError("cannot tell which branch is the main one. Name it with --base")
