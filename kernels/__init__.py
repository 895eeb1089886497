"""Triton kernels: the project that zlgate's own suite, in `bench/`, measures."""

from kernels.add import add
from kernels.attention import attention
from kernels.fused_adamw import fused_adamw
from kernels.layer_norm import layer_norm
from kernels.matmul import matmul
from kernels.rms_norm import rms_norm
from kernels.row_sum import row_sum
from kernels.softmax import softmax

__all__ = [
    "add",
    "attention",
    "fused_adamw",
    "layer_norm",
    "matmul",
    "rms_norm",
    "row_sum",
    "softmax",
]
