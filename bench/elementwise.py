import torch

import kernels
import zlgate

from .sizes import sized


class Add(zlgate.Kernel):
    param_names = ["size", "dtype"]
    params = [sized([2**16, 2**20, 2**24, 2**27], [5000, 20000]), [torch.float16, torch.float32]]

    def inputs(self, size, dtype):
        return tuple(torch.randn(2, size, dtype=dtype, device=self.device))

    def flops(self, size, dtype):
        return size

    def kernel(self, x, y):
        return kernels.add(x, y)

    def reference(self, x, y):
        return x + y


class FusedAdamw(zlgate.Kernel):
    """Works in place. Its constant parameters fold into one line of the report."""

    param_names = ["size", "gradients", "state", "rate", "betas", "eps", "decay"]
    params = [
        sized([2**20, 2**24, 2**26], [3000, 8192]),
        [torch.float16],
        [torch.float32],
        [0.01],
        [(0.9, 0.999)],
        [1e-8],
        [0.1],
    ]

    def inputs(self, size, gradients, state, *settings):
        weights, slopes, means = torch.randn(3, size, dtype=state, device=self.device)
        squares = torch.rand_like(weights)
        return weights, slopes.to(gradients), means, squares, *settings

    def bytes(self, size, gradients, state, *settings):
        return size * (gradients.itemsize + 2 * 3 * state.itemsize)

    def flops(self, size, *others):
        return 13 * size

    def kernel(self, *inputs):
        kernels.fused_adamw(*inputs)

    def reference(self, weights, gradients, means, squares, rate, betas, eps, decay):
        gradients = gradients.float()
        means.lerp_(gradients, 1 - betas[0])
        squares.mul_(betas[1]).addcmul_(gradients, gradients, value=1 - betas[1])
        weights.mul_(1 - rate * decay).addcdiv_(means, squares.sqrt().add_(eps), value=-rate)
