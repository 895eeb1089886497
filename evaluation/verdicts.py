"""How often each rule fails an unchanged pull request, and how often it names a slowdown.
For zlgate, also how often a slowdown passes.

    python -m evaluation.verdicts [--traces FOLDER]

zlgate is driven through its public interface alone. docs/evaluation.md gives the method.
"""

import argparse
import os
import zlib
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

import zlgate
from evaluation import peers, worlds
from evaluation.worlds import PullRequest

ROLES = pa.array(["kernel", "reference"])
SINGLE = {"5%": 0.05, "10%": 0.10, "20%": 0.20}
CAUGHT = ["unchanged", *SINGLE, "one op 5%", "suite 10%"]
PASSED = ["unchanged, failed or inconclusive", "25% passed", "3× in 70% passed", "2× passed"]


def as_run(ids: pa.Array, process: np.ndarray, cases=None) -> zlgate.Run:
    if cases is not None:
        ids, process = ids.take(cases), process[:, cases]
    role, case, _ = np.indices(process.shape).reshape(3, -1)
    roles = ROLES.take(role)
    seconds = np.exp(process.ravel())
    return zlgate.read(pa.table({"case": ids.take(case), "role": roles, "seconds": seconds}))


class Gate:
    """zlgate on one baseline. `cost` is that of the last call, in passes over the suite."""

    def __init__(self, request: PullRequest):
        self.ids = pa.array(request.ids)
        self.index = {name: number for number, name in enumerate(request.ids)}
        self.baseline = [as_run(self.ids, process) for process in request.baseline]
        self.cost = 1.0
        self.outcome = None

    def __call__(self, request: PullRequest, *, confirm: bool):
        rounds = iter(request.rounds)
        self.cost = 1.0

        def remeasure(names):
            cases = np.array([self.index[name] for name in names])
            self.cost += 2 * len(cases) / len(self.index)
            return as_run(self.ids, next(rounds), cases), as_run(self.ids, next(rounds), cases)

        head = as_run(self.ids, request.head)
        verdict = zlgate.compare(head, self.baseline, remeasure=remeasure if confirm else None)
        self.outcome = verdict.outcome
        if verdict.outcome != "fail":
            return []
        cases = verdict.to_dict()["cases"]
        failed = [self.index[case["id"]] for case in cases if case["status"] == "FAILED"]
        assert failed
        return failed


def slowed(request: PullRequest, cases, by: float, in_rounds=1) -> PullRequest:
    """The first pass is always slowed. `in_rounds` says which of the later rounds are."""
    head, rounds = request.head.copy(), request.rounds.copy()
    head[0, cases] += np.log1p(by)
    rounds[1::2, 0, cases] += np.log1p(by) * np.reshape(in_rounds, (-1, 1, 1))
    return replace(request, head=head, rounds=rounds)


def not_to_pass(request: PullRequest, victim: int, *, confirm: bool) -> dict[str, PullRequest]:
    if not confirm:
        return {"2× passed": slowed(request, [victim], 1.0)}
    rng = np.random.default_rng(zlib.crc32(request.rounds.tobytes()))
    return {
        "25% passed": slowed(request, [victim], 0.25),
        "3× in 70% passed": slowed(request, [victim], 2.0, rng.random(worlds.ROUNDS // 2) < 0.7),
    }


def trial(job: tuple[PullRequest, int, bool], only: str = "") -> dict[str, Counter]:
    request, victim, has_ops = job
    plants = {name: ([victim], by) for name, by in SINGLE.items()}
    if has_ops:
        plants["one op 5%"] = (list(range(victim // 10 * 10, victim // 10 * 10 + 10)), 0.05)
    plants["suite 10%"] = (list(range(len(request.ids))), 0.10)
    gate = Gate(request)
    rules = {
        "zlgate": partial(gate, confirm=True),
        "zlgate, unconfirmed": partial(gate, confirm=False),
        "asv": peers.asv,
        "5% threshold": peers.threshold,
        "z > 5": peers.z_score,
    }
    tallies = {}
    for name, rule in rules.items():
        if only not in name:
            continue
        tally = tallies[name] = Counter(unchanged=int(len(rule(request)) > 0))
        tally["cost"] = gate.cost if name == "zlgate" else 1
        if name.startswith("zlgate"):
            tally["unchanged, failed or inconclusive"] = int(gate.outcome != "pass")
            for column, planted in not_to_pass(request, victim, confirm=name == "zlgate").items():
                rule(planted)
                tally[column] = int(gate.outcome == "pass")
        for plant, (cases, by) in plants.items():
            tally[plant] = int(not set(cases).isdisjoint(rule(slowed(request, cases, by))))
    return tallies


def evaluate(requests, *, has_ops: bool, rule: str) -> tuple[int, dict[str, Counter]]:
    # Each case is the slowed one in turn, which takes the luck of the draw out of the figures.
    jobs = ((each, turn % len(each.ids), has_ops) for turn, each in enumerate(requests))
    totals, trials = defaultdict(Counter), 0
    with ProcessPoolExecutor() as pool:
        while batch := list(islice(jobs, 40)):
            for tallies in pool.map(partial(trial, only=rule), batch):
                trials += 1
                for name, tally in tallies.items():
                    totals[name].update(tally)
    return trials, totals


def sources(traces: Path | None):
    """Each one's title, number of pull requests, and the function that draws them."""
    if traces:
        yield "CUDA.jl", 1080, partial(worlds.replay, traces / "cudajl.parquet", level_steps=True)
        yield "CPU trace", 338, partial(worlds.replay, traces / "cpu.parquet", level_steps=False)
    yield "Simulated, 500 cases", 500, partial(worlds.simulate, 500)
    yield "Simulated, 500 cases, one base run", 200, partial(worlds.simulate, 500, runs=1)
    yield "Simulated, 5,000 cases", 100, partial(worlds.simulate, 5000)


def main() -> None:
    data = os.environ.get("ZLGATE_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, default=data and Path(data, "traces"))
    parser.add_argument("--only", default="", help="the data whose title holds this text")
    parser.add_argument("--rule", default="", help="the rules whose name holds this text")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the usual trials")
    parser.add_argument("--seed", type=int, default=50)
    options = parser.parse_args()
    for title, count, draw in sources(options.traces):
        if options.only not in title:
            continue
        requests = draw(max(1, round(count * options.scale)), np.random.default_rng(options.seed))
        trials, totals = evaluate(
            requests, has_ops=title.startswith("Simulated"), rule=options.rule
        )
        columns = [column for column in CAUGHT if column in next(iter(totals.values()))]
        print(f"\n**{title}**, {trials:,} pull requests\n")
        print(f"| Rule | {' | '.join(columns)} | cost |\n|:--|{'--:|' * (len(columns) + 1)}")
        for name, total in totals.items():
            cells = " | ".join(f"{100 * total[column] / trials:.1f}" for column in columns)
            print(f"| {name} | {cells} | {total['cost'] / trials:.2f} |", flush=True)
        print(f"\n| Rule | {' | '.join(PASSED)} |\n|:--|{'--:|' * len(PASSED)}")
        for name, total in totals.items():
            if not name.startswith("zlgate"):
                continue
            shares = (
                f"{100 * total[each] / trials:.1f}" if each in total else "" for each in PASSED
            )
            print(f"| {name} | {' | '.join(shares)} |", flush=True)


if __name__ == "__main__":
    main()
