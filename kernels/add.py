import torch
import triton
import triton.language as tl

BLOCK = 2048


@triton.jit
def _add(left, right, total, size, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size
    value = tl.load(left + at, mask=inside) + tl.load(right + at, mask=inside)
    tl.store(total + at, value, mask=inside)


def add(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Of two contiguous tensors of one shape."""
    total = torch.empty_like(x)
    _add[(triton.cdiv(x.numel(), BLOCK),)](x, y, total, x.numel(), BLOCK=BLOCK)
    return total
