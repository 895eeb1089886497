import pytest

import zlgate
from tests.made import case, judged, run


def change(history, head):
    baseline = [run(case("a", float(time))) for time in history]
    return zlgate.compare(run(case("a", float(head))), baseline).cases[0].change


@pytest.mark.parametrize(
    ("head", "expected"),
    [(101, "unchanged"), (106, "unsure"), (112, "regressed"), (88, "improved")],
)
def test_only_a_large_slowdown_fails_unconfirmed(head, expected):
    assert change([100, 100.5, 99.5, 100, 100.2], head) == expected


def test_exactly_the_allowed_slowdown_is_allowed():
    assert change([100], 110) == "unsure"


def test_a_case_with_two_modes_may_land_on_either():
    assert change([100, 115, 100, 100, 115, 100, 115, 100, 100], 116) == "unchanged"


def test_undoing_a_lasting_improvement_fails():
    assert change([200] * 10 + [100] * 4, 200) == "regressed"


def test_undoing_the_last_runs_improvement_is_at_least_doubted():
    assert change([200] * 10 + [100], 200) == "unsure"


def test_a_merged_slowdown_is_the_new_level():
    assert change([100] * 10 + [150], 150) == "unchanged"


@pytest.mark.parametrize("in_rounds", [True, False])
def test_with_one_run_a_sides_own_spread_counts(in_rounds):
    def outcome(*times):
        sides = ([factor * time for time in times] for factor in (1, 1.2))
        return judged(*(case("a", *side) if in_rounds else case("a", side) for side in sides))[
            "outcome"
        ]

    assert outcome(0.99, 1.0, 1.01) == "fail"
    assert outcome(0.85, 1.0, 1.15) == "pass"
    assert outcome(0.7, 1.0, 1.3) == ("inconclusive" if in_rounds else "pass")


def test_one_stray_round_does_not_hide_a_doubling():
    assert judged(case("a", 1.0, 1.0, 1.05), case("a", 2.0, 2.1, 5.0))["outcome"] == "fail"
