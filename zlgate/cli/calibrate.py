from pathlib import Path
from typing import TYPE_CHECKING

import click

from zlgate.cli import options
from zlgate.cli.output import EXIT_CODES, print_text, say
from zlgate.model.progress import if_slow

if TYPE_CHECKING:
    from zlgate.judge.calibration import Alarms, Calibration, CaseNoise

_MOST_RUNS = 100


@click.command(short_help="Tell how quiet and how sharp the gate is on this history.")
@options.branch
@options.format("terminal", "json")
@options.history
@options.runner
@options.settings
def calibrate(
    base: str | None,
    format: str,
    history: str | None,
    runner: str | None,
    settings_file: Path | None,
) -> int:
    """Print the false-alarm rate to expect, the smallest slowdown that each case can show, and
    the noisy and two-mode cases, from the main branch's last 100 runs. Measures nothing.

    \b
    Example:
      zlgate calibrate --runner h100
    """
    from dataclasses import asdict

    from zlgate.cli import settings
    from zlgate.cli.workspace import Workspace
    from zlgate.history.baseline import choose_baseline
    from zlgate.judge import calibration
    from zlgate.model.verdict import SCHEMA_VERSION
    from zlgate.report.strict_json import dump

    workspace = Workspace(history, runner)
    policy = settings.load(workspace.root, settings_file)
    base = base or workspace.main_branch()
    repository = workspace.repository
    tip = workspace.repository.commit(base)
    baselines = [
        choose_baseline(workspace.history, repository, partition, tip, most=_MOST_RUNS)
        for partition in workspace.history.partitions(runner)
    ]
    found = sorted(filter(None, (each.runs for each in baselines)), key=len)
    for warning in (text for each in baselines for text in each.warnings):
        say(f"warning: {warning}")
    if len(found) > 1:
        say(f"{len(found)} runners have runs; this is the one with the most. Choose with --runner.")
    with if_slow("Replaying pull requests", say):
        result = calibration.calibrate(found[-1], policy) if found else None
    if result is None or not result.confirmed.trials:
        say(
            f"Too few runs of {base}: a case needs {calibration.FEWEST_ROUNDS} rounds, and 30 "
            f"give steady figures. `zlgate run --rounds 30` on {base} measures them."
        )
        return EXIT_CODES["inconclusive"]
    as_data = {"schema_version": SCHEMA_VERSION, **asdict(result)}
    print_text(dump(as_data) if format == "json" else _text(result))
    return 0


def _text(result: "Calibration") -> str:
    from zlgate.model.units import count
    from zlgate.report.tables import Table
    from zlgate.report.terminal import table
    from zlgate.report.text import one_line

    cases = sorted(result.cases, key=lambda case: -(case.smallest_confirmed_percent or 0))
    noisy = sum(case.noisy for case in cases)
    two_modes = sum(case.second_mode_percent is not None for case in cases)
    return (
        f"{table(Table.of(list(map(_row, cases))))}\n\n"
        "Confirmed, Unconfirmed: the smallest slowdown that the case can show in either way.\n"
        f"{count(result.runs, 'run')} on {one_line(result.runner)}: "
        f"{count(len(cases), 'case')}, {noisy:,} noisy, {two_modes:,} with two modes\n"
        f"False alarms with confirmation: at most {result.false_alarm_budget_percent:g}% of "
        f"unchanged pull requests; {_rate(result.confirmed, 'resampled one')}\n"
        f"False alarms without: {_rate(result.unconfirmed, 'replayed run')}\n"
    )


def _rate(alarms: "Alarms", noun: str) -> str:
    from zlgate.model.units import count

    if not alarms.trials:
        return "unknown with under 4 runs"
    share = 100 * alarms.failed / alarms.trials
    return f"{alarms.failed} of {count(alarms.trials, noun)} failed ({share:.1f}%)"


def _row(case: "CaseNoise") -> dict[str, tuple[str, ...]]:
    def cell(percent: float | None) -> tuple[str, ...]:
        return () if percent is None else (f"{percent:.1f}%",)

    note = "too few rounds" if case.noise_percent is None else ("noisy" if case.noisy else "")
    if case.second_mode_percent:
        note = f"two modes, {case.second_mode_percent:.0f}% apart"
    return {
        "Case": (case.id,),
        "Rounds": (str(case.rounds),),
        "Noise": cell(case.noise_percent),
        "Confirmed": cell(case.smallest_confirmed_percent),
        "Unconfirmed": cell(case.smallest_unconfirmed_percent),
        "Note": (note,) if note else (),
    }
