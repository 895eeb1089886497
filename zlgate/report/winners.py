"""Winners: as a table, as Tensile's library update, and as JSON to pin configs with."""

from zlgate.model.case import SECONDS
from zlgate.model.errors import ZlgateError
from zlgate.model.units import figure, percent
from zlgate.model.verdict import SCHEMA_VERSION
from zlgate.report import gfm, terminal
from zlgate.report.strict_json import dump
from zlgate.report.tables import Row, Table
from zlgate.report.text import Code, one_line
from zlgate.tuning.winners import Contest


def as_table(contests: list[Contest], format: str) -> str:
    table = Table.of(list(map(_row, contests)))
    return (gfm.table if format == "markdown" else terminal.table)(table) + "\n"


def _row(contest: Contest) -> Row:
    best = next(iter(contest.ranked), None)
    return {
        "Case": (Code(contest.id),),
        "Kernel": (Code(contest.kernel),) if contest.kernel else (),
        "Winner": (Code(best.name),) if best else ("no valid solution",),
        "Time": (figure(SECONDS, best.seconds),) if best and best.seconds else (),
        "GFLOP/s": (f"{best.gflops:g}",) if best and best.gflops else (),
        "Margin": (percent(contest.margin),) if contest.margin else (),
    }


def as_tensile(contests: list[Contest], *, comments: bool) -> str:
    lines = []
    for contest in contests:
        if not contest.ranked:
            lines.append(f"# {contest.size} no valid solutions.")
            continue
        best = contest.ranked[0]
        if best.gflops is None:
            raise ZlgateError(f"{contest.id} has no GFLOP/s: it lacks `flops`, or was interpreted")
        name = f" # {one_line(best.name)}" * comments
        lines += [f"  - - {contest.size}", f"    - [{best.index}, {best.gflops:g}]{name}"]
    return "\n".join(lines) + "\n"


def as_json(contests: list[Contest]) -> str:
    cases = []
    for contest in contests:
        best = vars(contest.ranked[0]) if contest.ranked else {}
        winner = {key: value for key, value in best.items() if key != "speed"} or None
        problem = {"id": contest.id, "kernel": contest.kernel, "size": contest.size}
        cases.append(problem | {"winner": winner, "margin": contest.margin})
    return dump({"schema_version": SCHEMA_VERSION, "cases": cases})
