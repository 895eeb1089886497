"""The gate on this machine, through the command line: python -m evaluation.live

Unchanged branches must pass. Branches on which one case does 25% more work must fail on it.
"""

import argparse
import tempfile
import time
from pathlib import Path

from evaluation.scratch import Scratch

KERNELS = """
    import numpy as np

    EXTRA = {}

    def _repeat(name, work, x):
        \"\"\"Works through 16 rows, and through EXTRA more for nothing.\"\"\"
        for row in range(EXTRA.get((name, x.shape[1]), 0)):
            work(x[row])
        return [work(row) for row in x]

    def exp(x):
        return _repeat("exp", np.exp, x)

    def cumsum(x):
        return _repeat("cumsum", np.cumsum, x)

    def sort(x):
        return _repeat("sort", np.sort, x)
"""
SUITE = """
    import numpy as np
    import kernels, zlgate

    class _Rows(zlgate.Kernel):
        param_names = ["cols"]
        params = [1024, 4096, 16384]
        def inputs(self, cols):
            return np.random.rand(16, cols)
        def kernel(self, x):
            return getattr(kernels, self.op)(x)
        def reference(self, x):
            return [getattr(np, self.op)(row) for row in x]

    class Exp(_Rows): ...
    class Cumsum(_Rows): ...
    class Sort(_Rows): ...
"""
CASES = [(op, cols) for cols in (1024, 4096, 16384) for op in ("exp", "cumsum", "sort")]


def judged(project: Scratch, name: str, extra: dict) -> list[str]:
    """The ids that fail on a new branch."""
    project.branch(name)
    project.edit("kernels.py", "EXTRA = {}", f"EXTRA = {extra}  # {name}")
    project.commit()
    project.asv("run", expect=0)
    start = time.perf_counter()
    verdict = project.json("compare", "--base", "main")
    failed = [case["id"] for case in verdict["cases"] if case["status"] == "FAILED"]
    print(
        f"{name}: {verdict['outcome']} {failed} in {time.perf_counter() - start:.0f} s", flush=True
    )
    assert (verdict["outcome"] == "fail") == bool(failed)
    return failed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unchanged", type=int, default=20)
    parser.add_argument("--slowed", type=int, default=10)
    parser.add_argument("--no-reference", action="store_true")
    options = parser.parse_args()
    suite = SUITE.replace("def reference", "def unused") if options.no_reference else SUITE
    with tempfile.TemporaryDirectory() as folder:
        project = Scratch.create(Path(folder), {"kernels.py": KERNELS, "bench/rows.py": suite})
        project.asv("run", expect=0)
        alarms = sum(bool(judged(project, f"same-{n}", {})) for n in range(options.unchanged))
        caught = 0
        for number in range(options.slowed):
            op, cols = CASES[number % len(CASES)]
            caught += f"{op}[cols={cols}]" in judged(project, f"slow-{number}", {(op, cols): 4})
    print(f"Unchanged branches failed: {alarms} of {options.unchanged}")
    print(f"25% slowdowns caught on their case: {caught} of {options.slowed}")


if __name__ == "__main__":
    main()
