import torch
from torch.nn import functional

import kernels
import zlgate

from .sizes import DTYPE_WORKS, sized


class _Rowwise(zlgate.Kernel):
    param_names = ["rows", "cols", "dtype"]
    params = [
        sized([4096], [4]),
        sized([1024, 4097, 16384], [100, 1024]),
        [torch.float16, torch.bfloat16],
    ]
    requires = DTYPE_WORKS
    vectors = 0
    flops_an_element = 0

    def inputs(self, rows, cols, dtype):
        shapes = [(rows, cols)] + [(cols,)] * self.vectors
        return [torch.randn(shape, dtype=dtype, device=self.device) for shape in shapes]

    def flops(self, rows, cols, dtype):
        return self.flops_an_element * rows * cols


class Softmax(_Rowwise):
    flops_an_element = 5  # maximum, subtract, exp, sum, divide

    def kernel(self, x):
        return kernels.softmax(x)

    def reference(self, x):
        return torch.softmax(x, dim=1)


class RMSNorm(_Rowwise):
    vectors = 1
    flops_an_element = 4  # square, sum, scale, gain

    def kernel(self, x, weight):
        return kernels.rms_norm(x, weight)

    def reference(self, x, weight):
        return functional.rms_norm(x, weight.shape, weight, eps=1e-5)


class LayerNorm(_Rowwise):
    vectors = 2
    flops_an_element = 7  # sum, centre, square, sum, scale, gain, offset

    def kernel(self, x, weight, bias):
        return kernels.layer_norm(x, weight, bias)

    def reference(self, x, weight, bias):
        return functional.layer_norm(x, weight.shape, weight, bias)


class RowSum(_Rowwise):
    flops_an_element = 1

    def kernel(self, x):
        return kernels.row_sum(x)

    def reference(self, x):
        return x.sum(dim=1)
