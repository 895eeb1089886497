"""The demo's suite, for a machine without a GPU."""

import numpy as np

import kernels
import zlgate


class _Rows(zlgate.Kernel):
    param_names = ["rows", "cols", "dtype"]
    params = [[64], [1000, 1024, 4096], ["float32"]]
    max_seconds = 0.05

    def inputs(self, rows, cols, dtype):
        return np.random.randn(rows, cols).astype(dtype)


class Add(_Rows):
    def kernel(self, x):
        return kernels.add(x, x)

    def reference(self, x):
        return x + x


class Softmax(_Rows):
    def kernel(self, x):
        return kernels.softmax(x)

    def reference(self, x):
        exponentials = np.exp(x - x.max(axis=1, keepdims=True))
        return exponentials / exponentials.sum(axis=1, keepdims=True)


class RMSNorm(_Rows):
    def kernel(self, x):
        return kernels.rms_norm(x)

    def reference(self, x):
        return x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-6)
