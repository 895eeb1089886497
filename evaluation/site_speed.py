"""How fast the site builds and opens: python -m evaluation.site_speed [--keep FOLDER]

With --traces, it also draws CUDA.jl's history, on stand-in commits.
"""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from evaluation import histories, worlds
from evaluation.browser import chromium
from evaluation.compare_speed import ZLGATE, timed
from evaluation.scratch import Scratch
from zlgate.history.store import History
from zlgate.model.case import Case


def stepping(folder: Path, per_op: int, rng) -> Scratch:
    """1,000 cases in 1,000 runs of the simulated noise, with steps."""
    project, cases = Scratch.create(folder), histories.kernel_cases(1000, per_op)
    logs = worlds.without_steps(1000, 1000, rng) - np.log(1e-4) + worlds.levels(1000, 1000, rng)
    usual = np.array([case.bytes for case in cases]) / 1.5e12
    runs = histories.runs_of(cases, usual * np.exp(logs), 1.5 * usual, 20, rng)
    history = History.at(str(folder / ".zlgate" / "history"))
    histories.store(history, histories.add_commits(project, 1000), runs)
    return project


def recorded(folder: Path, trace: Path, rng) -> Scratch:
    project, (ids, logs) = Scratch.create(folder), worlds.load(trace)
    cases = [Case(name, "/".join(name.split("/")[:2])) for name in ids]
    runs = histories.runs_of(cases, np.exp(logs[:, 0, :, 0]), None, 1, rng)
    history = History.at(str(folder / ".zlgate" / "history"))
    histories.store(history, histories.add_commits(project, len(logs)), runs)
    return project


def seconds_to_open(browser, file: Path) -> float:
    """In a new tab, from the request until the loaded page has been painted."""
    with browser.new_page() as page:
        start = time.perf_counter()
        page.goto(file.as_uri())
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.perf_counter() - start


def main() -> None:
    data = os.environ.get("ZLGATE_TEST_DATA")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--traces", type=Path, default=data and Path(data, "traces"))
    parser.add_argument("--keep", type=Path, help="a folder for the histories and their sites")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    sources = {f"{1000 // n} ops": (stepping, n) for n in (10, 1, 1000)}
    if options.traces:
        sources["CUDA.jl"] = recorded, options.traces / "cudajl.parquet"
    print("| History | Build | Memory | Size | Overview opens | Largest page opens |")
    print(f"|:--|{'--:|' * 5}")
    with tempfile.TemporaryDirectory() as temporary, chromium() as browser:
        for title, (make, argument) in sources.items():
            folder = (options.keep or Path(temporary)).absolute() / title.replace(" ", "-")
            project = Scratch(folder) if folder.exists() else make(folder, argument, rng)
            seconds, peak = timed(project, [ZLGATE, "site", "site"])
            sizes = {file: file.stat().st_size for file in (folder / "site").glob("*.html")}
            opening = (
                statistics.median(seconds_to_open(browser, file) for _ in range(5))
                for file in (folder / "site" / "index.html", max(sizes, key=sizes.get))
            )
            cells = [f"{seconds:.0f} s", f"{peak:.0f} MB", f"{sum(sizes.values()) / 1e6:.0f} MB"]
            cells += [f"{each:.2f} s" for each in opening]
            print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
