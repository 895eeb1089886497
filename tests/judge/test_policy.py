import pytest

import zlgate
from zlgate.judge.policy import matches
from zlgate.judge.trailers import read_trailers


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tolerence": 3}, "unknown key `tolerence`. Did you mean `tolerance_percent`"),
        ({"rules": [{}, {"min_sped": 1}]}, r"`rules\[2\].min_sped`. Did you mean `min_speedup`"),
        ({"tolerance_percent": "3%"}, "`tolerance_percent` is '3%'"),
        ({"tolerance_percent": float("nan")}, "finite"),
        ({"tolerance_percent": True}, "is True"),
        ({"action": "skip"}, "'fail', 'warn' or 'ignore'"),
    ],
)
def test_a_bad_setting_is_named(settings, message):
    with pytest.raises(zlgate.ZlgateError, match=message):
        zlgate.Policy(**settings)


def test_brackets_in_a_glob_are_literal():
    assert matches("softmax[cols=*]", "softmax[cols=8]")
    assert not matches("softmax[cols]", "softmaxc")


def test_trailers_need_a_glob_and_a_reason():
    accepted, warnings = read_trailers(
        "Widen\n\nperf-accept: ns::f[n=1]: exact now: see the paper\r\nPerf-Accept: add\n"
        "Perf-Accept: mul: <reason>\nDo not write Perf-Accept: *: here\n"
    )
    assert accepted == {"ns::f[n=1]": "exact now: see the paper"}
    assert len(warnings) == 2
