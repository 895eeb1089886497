import torch
import triton
import triton.language as tl

WIDEST_BLOCK = 4096


@triton.jit
def _row_sum(source, target, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    partial = tl.zeros([BLOCK], tl.float32)
    for start in range(0, cols, BLOCK):
        col = start + tl.arange(0, BLOCK)
        partial += tl.load(source + row * cols + col, mask=col < cols, other=0.0).to(tl.float32)
    tl.store(target + row, tl.sum(partial))


def row_sum(x: torch.Tensor) -> torch.Tensor:
    """Of each row of a contiguous matrix, accumulated in float32."""
    rows, cols = x.shape
    out = x.new_empty(rows)
    _row_sum[(rows,)](x, out, cols, BLOCK=min(WIDEST_BLOCK, triton.next_power_of_2(cols)))
    return out
