"""Real compilation for sm_90 and gfx942, with no GPU."""

import shutil
from pathlib import Path

import pytest

from evaluation.scratch import Scratch
from tests.made import failed_predicates

KERNEL = """
    import torch, triton, triton.language as tl
    BLOCK = 1024

    @triton.jit
    def _normalise(source, target, BLOCK: tl.constexpr):
        row = tl.load(source + tl.arange(0, BLOCK))
        tl.store(target + tl.arange(0, BLOCK), row / tl.max(row))

    def normalise(x):
        out = torch.empty_like(x)
        _normalise[(len(x) // BLOCK,)](x, out, BLOCK=BLOCK, num_warps=1)
        return out
"""
SUITE = """
    import torch, zlgate
    from kernels import BLOCK, normalise

    class Normalise(zlgate.Kernel):
        def inputs(self):
            return torch.randn(1 << 20, device=self.device)
        def kernel(self, x):
            return normalise(x)
        def tiling(self, config):
            return {"space": [1 << 20], "leaf": [BLOCK], "level": [{"by": "cube", "every": [0]}]}

    class Eager(Normalise):
        def kernel(self, x):
            return x * 2
"""


@pytest.mark.parametrize(("target", "too_large"), [("sm_90", 16384), ("gfx942", 32768)])
def test_only_a_real_edit_changes_a_fingerprint_and_a_spill_fails(project, target, too_large):
    def inspected(expect):
        return repo.json("inspect", "--base", "main", "--target", target, expect=expect)["cases"]

    repo = project({"kernels.py": KERNEL, "bench/ops.py": SUITE})
    repo.git("mv", "kernels.py", "moved.py")
    repo.write({"kernels.py": "from moved import BLOCK, normalise"})
    repo.edit("moved.py", "    row = ", "    # the whole row\n    row = ")
    repo.edit("moved.py", "_normalise", "_normalise_rows")
    assert [(c["id"], c["cause"]) for c in inspected(0)] == [
        ("normalise", "same binary and launch")
    ]

    repo.edit("moved.py", "_normalise_rows", "_normalise")
    repo.edit("moved.py", "row / ", "row * ")
    assert inspected(0)[0]["recompiled"]

    repo.edit("moved.py", "1024", str(too_large))
    repo.edit("moved.py", "row * ", "row / ")
    [row] = inspected(1)
    assert failed_predicates(row) == ["spills"]
    assert row["predicates"][-1]["detail"].startswith("_normalise: 0 → ")
    assert row["cause"].startswith("spills 0 → ")
    assert "1024" in row["tilings"][0]
    assert str(too_large) in row["tilings"][1]


@pytest.mark.parametrize("target", ["sm_90", "gfx942"])
def test_every_op_of_our_suite_compiles_at_its_gpu_size(tmp_path, target):
    root = Path(__file__).parents[2]
    for name in ("kernels", "bench"):
        shutil.copytree(root / name, tmp_path / name)
    shutil.copy(root / "asv.conf.json", tmp_path)
    some = "(add|adamw|attention).*(1048576|1024)|=bfloat16.*m=16,|cols=1024,dtype=bfloat16"
    cases = Scratch.create(tmp_path).json("inspect", "--target", target, "-b", some, expect=0)[
        "cases"
    ]
    assert len({case["op"] for case in cases}) == 8
    assert {len(case["kernels"]) for case in cases if case["op"] == "matmul"} == {4}
    assert all(kernel["registers"] > 0 for case in cases for kernel in case["kernels"])
