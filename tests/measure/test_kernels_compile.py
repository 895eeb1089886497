"""The interpreter lets through much that Triton's compiler refuses, so compile for real cards."""

import sys
from pathlib import Path

import pytest

from evaluation.scratch import Scratch

SCRIPT = """
import itertools, sys, torch, triton, zlgate
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import JITFunction

class NoCard:
    get_current_device = get_current_stream = lambda *_: 0
    def get_current_target(self):
        return eval(sys.argv[1])

def compile_only(self, *args, run=JITFunction.run, **kwargs):
    print(run(self, *args, **kwargs | {"warmup": True}).name)

triton.runtime.driver.set_active(NoCard())
JITFunction.run = compile_only
zlgate.Kernel.device = "cuda"  # for the real sizes
from bench import elementwise, products, rowwise
sys.modules["kernels.matmul"]._matmul.configs[:-1] = []
zlgate.Kernel.device = "meta"
for module in (elementwise, products, rowwise):
    for name, suite in vars(module).items():
        if isinstance(suite, type) and not name.startswith("_"):
            *_, params = itertools.product(*suite.params)
            suite().kernel(*suite().inputs(*params))
"""


@pytest.mark.parametrize("target", ['GPUTarget("cuda", 90, 32)', 'GPUTarget("hip", "gfx942", 64)'])
def test_every_op_compiles_at_its_gpu_size(target, tmp_path):
    project = Scratch(Path(__file__).parents[2])
    variables = {"TRITON_CACHE_DIR": str(tmp_path), "TRITON_INTERPRET": "0"}
    done = project.call([sys.executable, "-c", SCRIPT, target], env=variables, expect=0)
    assert len(set(done.stdout.split())) == 8
