"""The stopwatch and the gate on a real card: make gpu-check

Prints each figure beside its target, and exits 1 if one is missed. Without a GPU the same
steps run small on the CPU, and the figures that only a GPU can give are not judged.
"""

import argparse
import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from evaluation.scratch import Scratch

HERE = Path(__file__).parents[1]

# One Triton launch that reads and writes `size` floats. PASSES above 1 repeats a part of that.
KERNELS = """
    import torch, triton, triton.language as tl

    PASSES = 1.0

    @triton.jit
    def _scale(source, target, size, BLOCK: tl.constexpr):
        at = (tl.program_id(0) % tl.cdiv(size, BLOCK)).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
        tl.store(target + at, 2 * tl.load(source + at, mask=at < size), mask=at < size)

    def scale(x):
        out = torch.empty_like(x)
        _scale[(round(PASSES * triton.cdiv(len(x), 2048)),)](x, out, len(x), BLOCK=2048)
        return out
"""
SUITE = """
    import torch, kernels, zlgate

    class Scale(zlgate.Kernel):
        param_names = ["size"]
        params = {sizes}
        def inputs(self, size):
            return torch.randn(size, device=self.device)
        def kernel(self, x):
            return kernels.scale(x)
        def reference(self, x):
            return 2 * x
"""
# The profiler's own duration of the same kernel, under the same cold cache.
PROFILE = """
import json, statistics, sys, time, torch, kernels
from torch.profiler import ProfilerActivity, profile

def seconds(size):
    if not torch.cuda.is_available():
        x, times = torch.randn(size), []
        for _ in range(5):
            start = time.perf_counter()
            kernels.scale(x)
            times.append(time.perf_counter() - start)
        return statistics.median(times)
    x = torch.randn(size, device="cuda")
    scrub = torch.empty(128 << 20, dtype=torch.int32, device="cuda")
    kernels.scale(x)
    with profile(activities=[ProfilerActivity.CUDA]) as trace:
        for _ in range(30):
            scrub.zero_()
            kernels.scale(x)
        torch.cuda.synchronize()
    launches = [e for e in trace.events() if e.name.startswith("_scale")]
    return statistics.median(e.time_range.elapsed_us() for e in launches) / 1e6

print(json.dumps([seconds(size) for size in json.loads(sys.argv[1])]))
"""


class Check:
    def __init__(self, folder: Path):
        import torch

        self.folder = folder
        self.on_gpu = torch.cuda.is_available()
        # Asking for free memory would open a context, and make this process every run's neighbour.
        self.memory = torch.cuda.get_device_properties(0).total_memory if self.on_gpu else 0
        self.missed = 0

    def report(self, what: str, figure: str, target: str, met: bool, *, anywhere=False) -> None:
        judged = self.on_gpu or anywhere
        self.missed += judged and not met
        word = ("met" if met else "MISSED") if judged else "not judged: no GPU"
        print(f"| {what} | {figure} | {target} | {word} |", flush=True)

    def project(self, name: str, sizes: list[int]) -> Scratch:
        files = {"kernels.py": KERNELS, "bench/scale.py": SUITE.format(sizes=sizes)}
        return Scratch.create(self.folder / name, files)

    def suite(self) -> None:
        for name in ("kernels", "bench"):
            shutil.copytree(HERE / name, self.folder / "suite" / name)
        project = Scratch.create(self.folder / "suite", {"README": ""})
        run = project.json("run", "--rounds", "1", "--output", "run.txt")
        print((project.root / "run.txt").read_text(encoding="utf-8"), file=sys.stderr)
        failed = [case["id"] for case in run["cases"] if case["status"] == "FAILED"]
        figure = (
            f"{len(run['cases'])} cases on {run['runner']['device']}; failed: {failed or 'none'}"
        )
        self.report("The suite", figure, "none fails", not failed, anywhere=True)

    def stopwatch(self) -> None:
        # Checking a case holds about eight copies of its input.
        sizes = [4**n for n in range(9, 16) if 4**n * 4 * 8 < self.memory] or [4096, 16384]
        project = self.project("stopwatch", sizes)
        cases = project.json("run", expect=0)["cases"]
        interpret = {} if self.on_gpu else {"TRITON_INTERPRET": "1"}
        done = project.call([sys.executable, "-c", PROFILE, str(sizes)], expect=0, env=interpret)
        peer = "profiler" if self.on_gpu else "plain loop"
        for case, theirs in zip(cases, json.loads(done.stdout), strict=True):
            ours = case["seconds"]
            figure = f"{ours * 1e6:.2f} µs by {case['timer']}; {peer} {theirs * 1e6:.2f} µs"
            met = abs(ours - theirs) <= max(0.03 * theirs, 0.5e-6) or theirs < 3e-6
            self.report(f"`{case['id']}`", figure, "within 3% or 0.5 µs, from 3 µs", met)
        used = cases[-1]["bw_util_percent"]
        figure = f"{used:.1f}% of peak" if used else "N/A"
        self.report("A large copy", figure, "85 to 100%", 85 <= (used or 0) <= 100)

    def pace(self) -> None:
        sizes = [(n + 1) << 18 for n in range(100)] if self.on_gpu else [2048, 4096, 6144]
        project = self.project("pace", sizes)
        project.zlgate("run", "--rounds", "1", expect=0)  # compiles
        start = time.perf_counter()
        project.zlgate("run", "--rounds", "1", expect=0)
        took = time.perf_counter() - start
        self.report(f"A round of {len(sizes)} cases", f"{took:.0f} s", "100 in 60 s", took <= 60)

    def gate(self, keep: Path | None) -> None:
        project = self.project("gate", [2**26, 2**27] if self.on_gpu else [20 * 2048])
        if not self.on_gpu:
            project.write({"zlgate.toml": "confirm_seconds = 10"})
            project.commit()
        project.asv("run", expect=0)
        for name, passes in (("unchanged", 1.0), ("planted", 1.05)):
            project.branch(name)
            project.edit("kernels.py", "PASSES = 1.0", f"PASSES = {passes}  # {name}")
            project.commit()
            project.asv("run", expect=0)
            verdict = project.json("compare", "--base", "main")
            change = statistics.median(case["ratio"] for case in verdict["cases"]) - 1
            wanted = "pass" if passes == 1 else "fail"
            figure = f"{verdict['outcome']}, {change:+.1%}"
            what = "A/A" if passes == 1 else "5% more work"
            self.report(what, figure, wanted, verdict["outcome"] == wanted)
        if keep:
            shutil.copytree(project.root / ".zlgate" / "history", keep, dirs_exist_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="a folder for the A/A history")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        check = Check(Path(folder))
        print("| Check | Figure | Target | |\n|:--|:--|:--|:--|")
        check.suite()
        check.stopwatch()
        check.pace()
        check.gate(options.keep)
    return int(check.missed > 0)


if __name__ == "__main__":
    sys.exit(main())
