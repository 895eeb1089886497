"""A first benchmark. Replace it with your own, and run `asv run`."""

import numpy as np

import zlgate


def row_norms(x):
    # Import your kernels from your project instead. asv takes this folder from the working
    # tree for every commit, so `asv continuous` would compare a kernel in here with itself.
    return np.sqrt(np.einsum("ij,ij->i", x, x))


class RowNorms(zlgate.Kernel):
    param_names = ["rows", "cols"]
    params = [[256], [256, 1024]]

    def inputs(self, rows, cols):
        # With torch: torch.randn(rows, cols, device=self.device)
        return np.random.rand(rows, cols).astype(np.float32)

    def kernel(self, x):
        return row_norms(x)

    def reference(self, x):
        return np.linalg.norm(x, axis=1)
