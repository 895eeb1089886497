"""Launch settings for kernels that hold a whole row in one program."""

import triton


def row_launch(cols: int) -> dict[str, int]:
    block = triton.next_power_of_2(cols)
    return {"BLOCK": block, "num_warps": min(16, max(2, block // 512))}
