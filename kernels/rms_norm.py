import torch
import triton
import triton.language as tl

from kernels.rows import row_launch


@triton.jit
def _rms_norm(source, weight, target, cols, eps, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * cols + col
    row = tl.load(source + at, mask=col < cols, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(row * row) / cols + eps)
    gain = tl.load(weight + col, mask=col < cols).to(tl.float32)
    tl.store(target + at, row * scale * gain, mask=col < cols)


def rms_norm(x: torch.Tensor, weight: torch.Tensor, eps: float = 1e-5) -> torch.Tensor:
    """Over each row of a contiguous matrix."""
    rows, cols = x.shape
    out = torch.empty_like(x)
    _rms_norm[(rows,)](x, weight, out, cols, eps, **row_launch(cols))
    return out
