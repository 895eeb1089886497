"""Measuring with another harness: the settings' `[harness]` command, run in a checkout."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from zlgate._files import read
from zlgate.cli.output import say
from zlgate.cli.settings import Harness
from zlgate.cli.workspace import Workspace
from zlgate.history.location import scratch_folder
from zlgate.measure.project import check_out
from zlgate.model.case import Measurement, as_stored
from zlgate.model.errors import ZlgateError, describe_error
from zlgate.model.origin import DEFAULT_RUNNER, Origin
from zlgate.model.progress import counted
from zlgate.model.run import Run
from zlgate.readers.names import bracketed, slashed
from zlgate.readers.pairing import paired

_CHECK = "Check [harness] in the settings"


class _NoResults(ZlgateError):
    pass


@dataclass
class _Side:
    harness: Harness
    folder: Path
    device: str | None
    warnings: tuple[str, ...] = ()

    def run(self, ids: list[str]) -> Run:
        """With no `ids`, the whole suite."""
        harness = self.harness
        with tempfile.TemporaryDirectory() as scratch:
            output, listing, log = (Path(scratch, name) for name in ("output", "cases", "log"))
            listing.write_text("".join(f"{each}\n" for each in ids), encoding="utf-8")
            command = _filled(harness.command, ids, output, listing)
            failure = _call(command, self.folder, harness.timeout_seconds, log)
            written = any("{output}" in argument for argument in harness.command)
            try:
                run = read(
                    output if written else log,
                    format=harness.format,
                    unit=harness.unit,
                    x=harness.x,
                )
            except ZlgateError as error:
                raise _NoResults(failure or f"the harness gave no results: {error}") from error
        if failure and not any(case.failed for case in run.cases):
            raise _NoResults(failure)  # what it wrote may be only a part
        if self.device is not None and run.origin.runner.device != self.device:
            raise ZlgateError(
                f"the run is from `{self.device}`, and this is `{run.origin.runner.device}`"
            )
        joined = harness.reference and paired(list(run.measurements()), harness.reference)
        return Run.of(run.origin, joined) if joined else run

    def once_more(self, ids: list[str]) -> list[Measurement]:
        try:
            return list(map(_as_one_round, self.run(ids).measurements()))
        except _NoResults as error:
            return [Measurement(slashed(each).ended("error", str(error))) for each in ids]


def _as_one_round(measurement: Measurement) -> Measurement:
    """Repetitions in one process are not independent."""
    case, *roles = measurement
    joined = (as_stored(value for each in role for value in each) for role in roles)
    return Measurement(case, *([samples] if samples else [] for samples in joined))


def _filled(command: list[str], ids: list[str], output: Path, listing: Path) -> list[str]:
    # Escaped so that POSIX, C++ and Python all read it alike.
    literals = (re.sub(r"[\\^$.|?*+()\[{]", r"\\\g<0>", each) for each in ids)
    values = {"output": str(output), "cases_file": str(listing)}
    values["regex"] = f"^({'|'.join(literals)})$" if ids else "."
    lists = {"cases": ids, "ops": list(dict.fromkeys(bracketed(each).op for each in ids))}
    arguments = []
    for template in command:
        repeated = re.search(r"\{(cases|ops)\}", template)
        for name in lists[repeated[1]] if repeated else [""]:
            if repeated and not repeated.start() and name.startswith("-"):
                raise ZlgateError(f"{name!r} would read as an option. Pass it in {{cases_file}}")
            known = values | {"cases": name, "ops": name}
            arguments.append(re.sub(r"\{(\w+)\}", lambda m: known.get(m[1], m[0]), template))  # noqa: B023
    return arguments


def _call(command: list[str], folder: Path, timeout: float, log: Path) -> str | None:
    """Writes the command's stdout to `log`. Gives why it failed, if it did."""
    with log.open("wb") as out, tempfile.TemporaryFile() as errors, _guard() as register:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                start_new_session=True,
                preexec_fn=register,
            )
        except (OSError, ValueError) as error:
            raise ZlgateError(f"cannot start {describe_error(error)}. {_CHECK}") from error
        try:
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            return f"`{command[0]}` timed out after {timeout:g} s"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        errors.seek(max(0, errors.seek(0, os.SEEK_END) - 300))
        last = errors.read().decode(errors="replace").strip()
    return f"`{command[0]}` ended with status {code}: {last}".removesuffix(": ") if code else None


@contextlib.contextmanager
def _guard() -> Iterator[Callable[[], object]]:
    """Kills a child's process group once our end of a pipe closes, as it does on SIGKILL too.

    A harness left running would have no timeout, and disturb the card's next job. The child
    calls what this gives before its program starts, so that it is never unguarded.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read -r group && { read -r _; kill -KILL "-$group"; }'],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guard:
        assert guard.stdin is not None
        pipe = guard.stdin.fileno()
        yield lambda: os.write(pipe, b"%d\n" % os.getpid())


@contextlib.contextmanager
def side_of(
    harness: Harness, workspace: Workspace, device: str | None, commit: str | None
) -> Iterator[_Side]:
    """A commit, built in a scratch folder; or for None, the working tree."""
    repository = workspace.repository
    with scratch_folder(workspace.root) as scratch:
        folder = workspace.root
        if commit:
            check_out(repository, commit, Path(scratch, "project"))
            folder = Path(scratch, "project", repository.relative(workspace.root))
        for step in harness.build:
            say(f"Building {(commit or 'the tree'):.8}: {' '.join(step)}")
            if failure := _call(step, folder, harness.timeout_seconds, Path(scratch, "log")):
                raise ZlgateError(f"cannot build {(commit or 'the tree'):.8}: {failure}. {_CHECK}")
        yield _Side(harness, folder, device)


def record_with(
    harness: Harness, workspace: Workspace, commit: str | None, rounds: int | None = None
) -> Run:
    """Measures a commit, or for None the working tree, into the history."""
    repository = workspace.repository
    edits = None if commit else repository.edits()
    say(f"Measuring {commit[:8] if commit else 'the working tree'} with {harness.command[0]}")
    with side_of(harness, workspace, None, commit) as side:
        runs = [
            side.run([])
            for _ in counted(range(rounds or 1), rounds or 1, "{} of {} rounds done", say)
        ]
    run = runs[0]
    if runs[1:]:
        run = Run.of(run.origin, (_as_one_round(m) for each in runs for m in each.measurements()))
    origin = replace(
        run.origin,
        recorded_at=Origin().recorded_at,
        runner=replace(run.origin.runner, name=workspace.runner_name or DEFAULT_RUNNER),
    )
    return workspace.store(run, origin.at(commit or repository.commit("HEAD"), edits))
