"""The formats that can be read, by name."""

# Each module has `recognises(source)` and `read(source)`. The least particular come last.
# One that would take other formats' tables for its own has a stricter `recognises_in_log` too.
READERS = {
    "gbench": ("gbench_json", "gbench_csv", "gbench_console"),
    "nvbench": ("nvbench",),
    "primbench": ("primbench", "primbench_csv"),
    "asv": ("asv_results",),
    "pytest-benchmark": ("pytest_benchmark",),
    "flaggems": ("flaggems_records", "flaggems_console"),
    "tensile": ("tensile_log", "tensile_csv"),
    "hipblaslt": ("blas_bench",),
    "liger": ("liger",),
    "plain": ("plain",),
    "tritonbench": ("tritonbench",),
    "triton": ("perf_report",),
}
ALIASES = {"rocthrust": "gbench", "rocblas": "hipblaslt"}
