import inspect
import subprocess
import sys

import pytest

import zlgate
from tests.made import case, judged, run

METRICS = {
    "seconds",
    "reference_seconds",
    "speedup",
    "bytes_per_second",
    "bw_util_percent",
    "tflops",
}


def test_the_public_names_are_these_and_all_load():
    assert set(zlgate.__all__) == {
        *("Kernel", "Policy", "Run", "Verdict", "ZlgateError", "compare", "read", "render"),
        *("all_of", "any_of", "not_", "architecture", "condition", "divisible", "dtype_in"),
        "free_memory",
    }
    assert [getattr(zlgate, name).__name__ for name in zlgate.__all__] == zlgate.__all__


def test_compare_keeps_its_arguments():
    names = list(inspect.signature(zlgate.compare).parameters)
    assert names == ["run", "baseline", "policy", "remeasure"]


def test_json_has_the_promised_keys():
    shown = run(case("a", 1.0)).to_dict()
    assert shown["schema_version"] == 1
    assert shown["cases"][0].keys() >= {"id", "op", "params", "status", "error", *METRICS}
    verdict = judged(case("a", 1.0), case("a", 1.0))
    assert verdict.keys() >= {"schema_version", "outcome", "warnings", "cases"}
    row = verdict["cases"][0]
    assert row.keys() >= {"id", "op", "params", "status", "change", "cause", "predicates"}
    assert row["base"].keys() >= METRICS
    assert row["head"].keys() >= METRICS
    assert row["predicates"][0].keys() == {"name", "passed", "detail", "children"}


@pytest.mark.parametrize(
    "call",
    [
        lambda: zlgate.read(3),
        lambda: zlgate.compare(run(), run()),
        lambda: zlgate.compare("a.csv", []),
        lambda: zlgate.compare(run(), [], policy={}),
        lambda: zlgate.compare(run(case("a", 2.0)), [run(case("a", 1.0))], remeasure=lambda _: 1),
        lambda: zlgate.render(run(), "pdf"),
        lambda: zlgate.render({}),
    ],
)
def test_a_wrong_call_raises_the_one_error_type(call):
    with pytest.raises(zlgate.ZlgateError):
        call()


@pytest.mark.parametrize(
    ("module", "heavy"),
    [
        ("zlgate.cli.main", {"numpy", "pyarrow", "pydantic", "asv"}),
        ("zlgate.measure.worker.serve", {"pyarrow", "torch", "asv"}),
        ("zlgate.cli.gate", {"torch", "triton", "asv"}),
    ],
)
def test_nothing_heavy_is_imported_before_it_is_needed(module, heavy):
    code = f"import sys, {module}; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
