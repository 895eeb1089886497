"""What the harness adds to each case of `asv run`: python -m evaluation.overhead

Times whole commands over 500 empty cases and one round, start-up included. asv's default, a
process for each case, is timed on 20 of them.
"""

import tempfile
import time
from pathlib import Path

from evaluation.scratch import Scratch

CASES = 500
SUITES = {
    "track_": f"""
        def track_nothing(n):
            return 1
        track_nothing.params = list(range({CASES}))
    """,
    "time_, one sample": f"""
        class Empty:
            params = list(range({CASES}))
            number, repeat, warmup_time, rounds = 1, 1, 0, 1
            def time_nothing(self, n):
                pass
    """,
    "Kernel, its samples included": f"""
        import zlgate
        class Empty(zlgate.Kernel):
            params = list(range({CASES}))
            rounds = 1
            def inputs(self, n):
                return ()
            def kernel(self):
                pass
    """,
}


def seconds(project: Scratch, *args: str) -> float:
    start = time.perf_counter()
    project.asv("run", *args, expect=0)
    return time.perf_counter() - start


def main() -> None:
    print("| Empty cases | Harness | ms a case |\n|:--|:--|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, suite) in enumerate(SUITES.items()):
            project = Scratch.create(Path(folder, str(number)), {"bench/empty.py": suite})
            fastest = min(seconds(project) for _ in range(3))
            assert len(project.json("show")["cases"]) == CASES
            print(f"| `{name}` | zlgate | {1000 * fastest / CASES:.1f} |", flush=True)
        few = SUITES["track_"].replace(str(CASES), "20")
        for name, imports in (("", ""), (", suite imports torch", "\n        import torch")):
            project = Scratch.create(Path(folder, f"asv{len(name)}"), {"bench/e.py": imports + few})
            each = seconds(project, "--python=same") / 20
            print(f"| `track_`{name} | asv's default | {1000 * each:.0f} |", flush=True)


if __name__ == "__main__":
    main()
