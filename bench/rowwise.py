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
    flops_an_element = {}

    def inputs(self, rows, cols, dtype):
        shapes = [(rows, cols)] + [(cols,)] * self.vectors
        options = {"dtype": dtype, "device": self.device, "requires_grad": bool(self.passes)}
        return [torch.randn(shape, **options) for shape in shapes]

    def flops(self, rows, cols, dtype):
        return {name: each * rows * cols for name, each in self.flops_an_element.items()}


def _composed_softmax(x):
    weights = (x.float() - x.detach().amax(dim=1, keepdim=True)).exp()
    return (weights / weights.sum(dim=1, keepdim=True)).to(x.dtype)


class Softmax(_Rowwise):
    passes = ["forward", "backward", "full"]
    references = {"torch": lambda x: torch.softmax(x, dim=1), "composed": _composed_softmax}
    flops_an_element = {
        "forward": 5,  # maximum, subtract, exp, sum, divide
        "backward": 4,  # multiply, sum, subtract, multiply
    }

    def kernel(self, x):
        return kernels.softmax(x)


def _torch_rms_norm(x, weight):
    return functional.rms_norm(x, weight.shape, weight, eps=1e-5)


def _composed_rms_norm(x, weight):
    wide = x.float()
    return (wide * (wide.square().mean(dim=1, keepdim=True) + 1e-5).rsqrt() * weight).to(x.dtype)


class RMSNorm(_Rowwise):
    passes = ["forward", "backward", "full"]
    references = {"torch": _torch_rms_norm, "composed": _composed_rms_norm}
    vectors = 1
    flops_an_element = {
        "forward": 4,  # square, sum, scale, gain
        "backward": 11,  # three to normalise again, six for the row's gradient, two for the gain's
    }

    def kernel(self, x, weight):
        return kernels.rms_norm(x, weight)


class LayerNorm(_Rowwise):
    vectors = 2
    flops_an_element = {"forward": 7}  # sum, centre, square, sum, scale, gain, offset

    def kernel(self, x, weight, bias):
        return kernels.layer_norm(x, weight, bias)

    def reference(self, x, weight, bias):
        return functional.layer_norm(x, weight.shape, weight, bias)


class RowSum(_Rowwise):
    flops_an_element = {"forward": 1}

    def kernel(self, x):
        return kernels.row_sum(x)

    def reference(self, x):
        return x.sum(dim=1)
