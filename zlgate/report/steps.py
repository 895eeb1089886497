"""Steps in words: as a table, as JSON, and as the command that narrows one down."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import Any

from zlgate.model.case import RATES, SECONDS
from zlgate.model.origin import OWN_HARNESS
from zlgate.model.timeline import Step, Trend
from zlgate.model.units import count, figure, percent
from zlgate.model.verdict import SCHEMA_VERSION
from zlgate.report import terminal
from zlgate.report.strict_json import dump
from zlgate.report.tables import Row, Table
from zlgate.report.text import one_line

Steps = Sequence[tuple[str, Step]]
"""Each with its runner."""


def by_runner(trends: Sequence[Trend]) -> dict[str, Trend]:
    runners = [trend.timeline.origins[-1].runner for trend in trends]
    titles = Counter(map(str, runners))
    names = [f"{each} ({each.backend})" if titles[str(each)] > 1 else str(each) for each in runners]
    return dict(zip(names, trends, strict=True))


def change(step: Step) -> str:
    if step.ratio and step.case.unit in (SECONDS, *RATES):
        return f"{percent(step.ratio)[1:]} {'slower' if step.worse else 'faster'}"
    word = "worse" if step.worse else "better"
    return f"{percent(step.ratio)}, {word}" if step.ratio else word


def candidates(step: Step) -> int:
    """How many commits could have made it."""
    last, first = step.positions
    return first - last


def bisection(step: Step) -> str | None:
    """The `asv find` command, where there are commits to choose from and asv can measure them."""
    timeline = step.timeline
    name = step.case.benchmark
    measurable = timeline.origins[step.first_row].harness in (OWN_HARNESS, "asv")
    if candidates(step) < 2 or not (name and measurable):
        return None
    last, first = (timeline.commits[position].sha[:10] for position in step.positions)
    commits = f"{last}^..{first}"  # asv takes the range's first commit for the old level
    pattern = re.sub(r"[\\^$.|?*+()\[\]{}]", r"\\\g<0>", name)
    invert = ["--invert"] if step.after < step.before else []
    return shlex.join(["asv", "find", *invert, commits, f"^{pattern}$"])


def as_text(steps: Steps) -> str:
    several = len({runner for runner, _ in steps}) > 1
    rows = [_row(step, runner if several else "") for runner, step in steps]
    table = terminal.table(Table.of(rows))
    commands = [one_line(command) for _, step in steps if (command := bisection(step))]
    hint = ["", "To find the commit among unmeasured ones, run on the runner:"] if commands else []
    return "\n".join([table, *hint, *(f"  {each}" for each in dict.fromkeys(commands))]) + "\n"


def _row(step: Step, runner: str) -> Row:
    last, first = (step.timeline.commits[position] for position in step.positions)
    where = f"{first.sha:.7}"
    note = one_line(first.subject, 60)
    if candidates(step) > 1:
        where = f"{last.sha:.7}..{where}"
        note = f"one of {count(candidates(step), 'commit')}"
    return {
        "Date": (first.date,),
        "Commit": (where,),
        "Runner": (runner,) if runner else (),
        "Case": (step.case.id,),
        "Level": (figure(step.case.unit, step.before, step.after),),
        "Change": (change(step),),
        "Note": ("; ".join(filter(None, [note, step.cause])),),
    }


def as_json(steps: Steps) -> str:
    return dump({"schema_version": SCHEMA_VERSION, "steps": [_entry(*each) for each in steps]})


def _entry(runner: str, step: Step) -> dict[str, Any]:
    last, first = (step.timeline.commits[position].sha for position in step.positions)
    return {
        "id": step.case.id,
        "op": step.case.op,
        "runner": runner,
        "change": "regressed" if step.worse else "improved",
        "before": step.before,
        "after": step.after,
        "unit": step.case.unit,
        "ratio": step.ratio,
        "previous_commit": last,
        "commit": first,
        "candidates": candidates(step),
        "cause": step.cause,
        "bisect": bisection(step),
    }
