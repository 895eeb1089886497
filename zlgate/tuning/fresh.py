"""A Triton cache that keeps compiled kernels, but no autotuning results.

A stored choice repeats in every round of one commit. If the base and the head happened to
store different ones, confirmation would prove a difference that no edit made.
"""

from typing import Any

from triton.runtime.cache import FileCacheManager

_TUNING = ".autotune.json"


class CacheWithoutTuning(FileCacheManager):  # type: ignore[misc]
    def get_file(self, filename: str) -> Any:
        return None if filename.endswith(_TUNING) else super().get_file(filename)

    def put(self, data: Any, filename: str, binary: bool = True) -> Any:
        return "" if filename.endswith(_TUNING) else super().put(data, filename, binary)
