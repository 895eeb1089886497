import torch
from torch.nn import functional

import kernels
import zlgate
from kernels.attention import BLOCK_KEYS, BLOCK_QUERIES

from .sizes import DTYPE_WORKS, sized


class Matmul(zlgate.Kernel):
    param_names = ["m", "n", "k", "dtype"]
    params = [
        sized([16, 1024, 4096], [16, 130]),
        sized([4096], [96]),
        sized([4096], [72]),
        [torch.float16, torch.bfloat16],
    ]
    requires = DTYPE_WORKS
    timeout = 180  # compiles and times every config

    def inputs(self, m, n, k, dtype):
        return [torch.randn(shape, dtype=dtype, device=self.device) for shape in ((m, k), (k, n))]

    def flops(self, m, n, k, dtype):
        return 2 * m * n * k

    def tiling(self, config, m, n, k, dtype):
        return {
            "space": {"m": m, "n": n, "k": k},
            "leaf": {axis: config[f"BLOCK_{axis.upper()}"] for axis in "mnk"},
            "level": [{"by": "walk", "every": ["k"]}, {"by": "cube", "every": ["m", "n"]}],
        }

    def kernel(self, a, b):
        return kernels.matmul(a, b)

    def reference(self, a, b):
        return a @ b


class Attention(zlgate.Kernel):
    param_names = ["batch", "heads", "length", "dim", "causal"]
    params = [sized([2], [1]), sized([16], [1]), sized([1024, 4096], [256]), [64], [False, True]]
    requires = zlgate.divisible("length", 128)

    def inputs(self, batch, heads, length, dim, causal):
        q, k, v = torch.randn(3, batch, heads, length, dim, dtype=torch.float16, device=self.device)
        return q, k, v, causal

    def flops(self, batch, heads, length, dim, causal):
        """The two products, over the pairs that the mask leaves."""
        pairs = length * (length + 1) // 2 if causal else length**2
        return 4 * batch * heads * pairs * dim

    def tiling(self, config, batch, heads, length, dim, causal):
        return {
            "space": {"heads": batch * heads, "queries": length, "keys": length},
            "leaf": {"queries": BLOCK_QUERIES, "keys": BLOCK_KEYS},
            "level": [
                {"by": "walk", "every": ["keys"]},
                {"by": "cube", "every": ["heads", "queries"]},
            ],
        }

    def kernel(self, q, k, v, causal):
        return kernels.attention(q, k, v, causal)

    def reference(self, q, k, v, causal):
        return functional.scaled_dot_product_attention(q, k, v, is_causal=causal)
