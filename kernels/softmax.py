from typing import Any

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


@triton.jit
def _softmax_backward(output, incoming, target, cols, BLOCK: tl.constexpr):
    col = tl.arange(0, BLOCK)
    at = tl.program_id(0).to(tl.int64) * cols + col
    shares = tl.load(output + at, mask=col < cols, other=0.0).to(tl.float32)
    slopes = tl.load(incoming + at, mask=col < cols, other=0.0).to(tl.float32)
    tl.store(target + at, shares * (slopes - tl.sum(shares * slopes)), mask=col < cols)


class _Softmax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        rows, cols = x.shape
        out = torch.empty_like(x)
        _softmax[(rows,)](x, out, cols, **row_launch(cols))
        ctx.save_for_backward(out)
        return out

    @staticmethod
    def backward(ctx: Any, incoming: torch.Tensor) -> torch.Tensor:
        (out,) = ctx.saved_tensors
        rows, cols = out.shape
        gradient = torch.empty_like(out)
        _softmax_backward[(rows,)](out, incoming.contiguous(), gradient, cols, **row_launch(cols))
        return gradient


def softmax(x: torch.Tensor) -> torch.Tensor:
    """Over each row of a contiguous matrix."""
    return _Softmax.apply(x)
