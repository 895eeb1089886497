"""The demo's kernels, for a machine without a GPU."""

import numpy as np


def add(x, y):
    return np.add(x, y)


def softmax(x):
    shifted = x - x.max(axis=1, keepdims=True)
    np.exp(shifted, out=shifted)
    shifted *= 1 / shifted.sum(axis=1, keepdims=True)
    return shifted


def rms_norm(x):
    cols = x.shape[1]
    mean_square = np.einsum("ij,ij->i", x, x) / cols
    return x * (1 / np.sqrt(mean_square + 1e-6))[:, None]
