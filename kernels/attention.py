import torch
import triton
import triton.language as tl

BLOCK_QUERIES = 128
BLOCK_KEYS = 64


@triton.jit
def _attention(
    q,
    k,
    v,
    out,
    length,
    scale,
    DIM: tl.constexpr,
    CAUSAL: tl.constexpr,
    QUERIES: tl.constexpr,
    KEYS: tl.constexpr,
):
    head = tl.program_id(1).to(tl.int64) * length * DIM
    asking = tl.program_id(0) * QUERIES + tl.arange(0, QUERIES)[:, None]
    dim = tl.arange(0, DIM)[None, :]
    queries = tl.load(q + head + asking * DIM + dim)

    # A running softmax: the largest score so far, and the sums of weights and of values under it.
    largest = tl.full([QUERIES], float("-inf"), tl.float32)
    total = tl.zeros([QUERIES], tl.float32)
    mixed = tl.zeros([QUERIES, DIM], tl.float32)
    end = (tl.program_id(0) + 1) * QUERIES if CAUSAL else length
    for start in range(0, end, KEYS):
        asked = start + tl.arange(0, KEYS)
        at = head + asked[:, None] * DIM + dim
        scores = tl.dot(queries, tl.trans(tl.load(k + at))) * scale
        if CAUSAL:
            scores = tl.where(asked[None, :] <= asking, scores, float("-inf"))
        raised = tl.maximum(largest, tl.max(scores, axis=1))
        weights = tl.exp(scores - raised[:, None])
        decay = tl.exp(largest - raised)
        total = total * decay + tl.sum(weights, axis=1)
        mixed = tl.dot(weights.to(queries.dtype), tl.load(v + at), mixed * decay[:, None])
        largest = raised
    tl.store(out + head + asking * DIM + dim, mixed / total[:, None])


def attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool) -> torch.Tensor:
    """Forward only, on contiguous (batch, heads, length, dim) tensors."""
    batch, heads, length, dim = q.shape
    if length % BLOCK_QUERIES:
        raise ValueError(f"the length {length} is not a multiple of {BLOCK_QUERIES}")
    out = torch.empty_like(q)
    blocks = {"DIM": dim, "CAUSAL": causal, "QUERIES": BLOCK_QUERIES, "KEYS": BLOCK_KEYS}
    _attention[(length // BLOCK_QUERIES, batch * heads)](
        q, k, v, out, length, dim**-0.5, **blocks, num_warps=8, num_stages=2
    )
    return out
