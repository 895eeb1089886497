import torch
import triton
import triton.language as tl

from kernels.rows import row_launch


@triton.jit
def _layer_norm(source, weight, bias, target, cols, eps, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    inside = col < cols
    at = tl.program_id(0).to(tl.int64) * cols + col
    row = tl.load(source + at, mask=inside, other=0.0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row) / cols, 0.0)
    normal = centred * tl.rsqrt(tl.sum(centred * centred) / cols + eps)
    gain = tl.load(weight + col, mask=inside).to(tl.float32)
    offset = tl.load(bias + col, mask=inside).to(tl.float32)
    tl.store(target + at, normal * gain + offset, mask=inside)


def layer_norm(
    x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, eps: float = 1e-5
) -> torch.Tensor:
    """Over each row of a contiguous matrix."""
    rows, cols = x.shape
    out = torch.empty_like(x)
    _layer_norm[(rows,)](x, weight, bias, out, cols, eps, **row_launch(cols))
    return out
