"""What the suite runs on a GPU, and what on a CPU."""

import torch

import zlgate

ON_GPU = zlgate.Kernel.device == "cuda"


def sized(gpu, cpu):
    return gpu if ON_GPU else cpu


# The interpreter's bfloat16 is silently wrong, and NVIDIA has none before Ampere.
DTYPE_WORKS = zlgate.any_of(
    zlgate.not_(zlgate.dtype_in(torch.bfloat16)), zlgate.architecture("sm_80+", "gfx*")
)
