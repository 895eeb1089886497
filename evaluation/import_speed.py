"""Time and memory to import a large Google Benchmark file: python -m evaluation.import_speed"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from evaluation.scratch import Scratch, environment


def write(path: Path, megabytes: int) -> int:
    """Indented as the library does it. One row a case is the most cases for the size."""
    rng, cases = random.Random(0), 0
    with path.open("w") as file:
        file.write('{\n  "context": {},\n  "benchmarks": [')
        while file.tell() < megabytes * 1e6:
            name = f"BM_op{cases % 100}<float>/size:{cases}/manual_time"
            row = {"name": name, "family_index": cases % 100, "per_family_instance_index": cases}
            row |= {"run_name": name, "run_type": "iteration", "repetitions": 1}
            row |= {"repetition_index": 0, "threads": 1, "iterations": 1000}
            row |= {"real_time": rng.random(), "cpu_time": rng.random(), "time_unit": "us"}
            file.write(",\n" * bool(cases) + json.dumps(row, indent=6))
            cases += 1
        file.write("]\n}\n")
    return cases


def main() -> None:
    print("| File | Cases | Seconds | Peak memory |\n|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        project = Scratch.create(Path(folder))
        for megabytes in (25, 50, 100):
            cases = write(project.root / "big.json", megabytes)
            start = time.perf_counter()
            command = [sys.executable, "-m", "zlgate", "import", "big.json"]
            process = subprocess.Popen(command, cwd=folder, env=environment())
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0
            took, peak = time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
            print(f"| {megabytes} MB | {cases:,} | {took:.1f} | {peak:.2f} GB |", flush=True)


if __name__ == "__main__":
    main()
