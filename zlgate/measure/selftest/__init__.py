"""The suite of `zlgate doctor`'s A/A test: a scaled copy, on whichever device there is."""

from typing import Any

import numpy as np

from zlgate.measure.kernel import Kernel


class Copy(Kernel):
    param_names = ("mebibytes",)
    params = ((4, 256) if Kernel.device == "cuda" else (1, 16),)

    def inputs(self, *params: Any) -> Any:
        elements = params[0] << 18
        if self.device == "cpu":
            return np.random.rand(elements).astype(np.float32)
        import torch

        return torch.rand(elements, device=self.device)

    def kernel(self, *inputs: Any) -> Any:
        return inputs[0] * 2
