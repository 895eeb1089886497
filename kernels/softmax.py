import torch
import triton
import triton.language as tl

from kernels.rows import row_launch


@triton.jit
def _softmax(source, target, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * cols + col
    row = tl.load(source + at, mask=col < cols, other=float("-inf")).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(target + at, weights / tl.sum(weights), mask=col < cols)


def softmax(x: torch.Tensor) -> torch.Tensor:
    """Over each row of a contiguous matrix."""
    rows, cols = x.shape
    out = torch.empty_like(x)
    _softmax[(rows,)](x, out, cols, **row_launch(cols))
    return out
