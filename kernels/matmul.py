import torch
import triton
import triton.language as tl

CONFIGS = [
    triton.Config({"BLOCK_M": m, "BLOCK_N": n, "BLOCK_K": k}, num_warps=warps, num_stages=stages)
    for m, n, k, warps, stages in [
        (128, 256, 64, 8, 3),
        (128, 128, 32, 4, 3),
        (64, 128, 32, 4, 4),
        (64, 64, 32, 4, 2),
    ]
]


@triton.autotune(CONFIGS, key=["m", "n", "k"])
@triton.jit
def _matmul(a, b, c, m, n, k, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr):
    # Programs run down bands of eight tile rows, so that neighbours share their tiles of `b`.
    band_size = 8 * tl.cdiv(n, BLOCK_N)
    band, place = tl.program_id(0) // band_size, tl.program_id(0) % band_size
    height = tl.minimum(8, tl.cdiv(m, BLOCK_M) - 8 * band)
    rows = (8 * band + place % height) * BLOCK_M + tl.arange(0, BLOCK_M)[:, None]
    cols = place // height * BLOCK_N + tl.arange(0, BLOCK_N)[None, :]

    product = tl.zeros([BLOCK_M, BLOCK_N], tl.float32)
    for start in range(0, k, BLOCK_K):
        inner = start + tl.arange(0, BLOCK_K)
        across, down = inner[None, :], inner[:, None]
        left = tl.load(a + rows * k + across, mask=(rows < m) & (across < k), other=0.0)
        right = tl.load(b + down * n + cols, mask=(down < k) & (cols < n), other=0.0)
        product = tl.dot(left, right, product)
    tl.store(c + rows * n + cols, product, mask=(rows < m) & (cols < n))


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """Of two contiguous 16-bit matrices, accumulated in float32."""
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)

    def grid(config: dict[str, int]) -> tuple[int]:
        return (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)

    _matmul[grid](a, b, c, m, n, k)
    return c
