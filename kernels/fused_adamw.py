import torch
import triton
import triton.language as tl

BLOCK = 1024


@triton.jit
def _step(
    weights, gradients, means, squares, size, rate, beta1, beta2, eps, decay, BLOCK: tl.constexpr
):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < size
    gradient = tl.load(gradients + at, mask=inside, other=0.0).to(tl.float32)
    mean = beta1 * tl.load(means + at, mask=inside, other=0.0) + (1 - beta1) * gradient
    square = beta2 * tl.load(squares + at, mask=inside, other=0.0)
    square += (1 - beta2) * gradient * gradient
    weight = tl.load(weights + at, mask=inside, other=0.0) * (1 - rate * decay)
    tl.store(weights + at, weight - rate * mean / (tl.sqrt(square) + eps), mask=inside)
    tl.store(means + at, mean, mask=inside)
    tl.store(squares + at, square, mask=inside)


def fused_adamw(
    weights: torch.Tensor,
    gradients: torch.Tensor,
    means: torch.Tensor,
    squares: torch.Tensor,
    rate: float,
    betas: tuple[float, float],
    eps: float,
    decay: float,
) -> None:
    """One AdamW step, in place and without bias correction. Only `gradients` may be 16-bit."""
    size = weights.numel()
    _step[(triton.cdiv(size, BLOCK),)](
        weights, gradients, means, squares, size, rate, *betas, eps, decay, BLOCK=BLOCK
    )
