import numpy as np
import pytest

import zlgate
from tests.made import case, run
from zlgate.judge.calibration import calibrate


@pytest.fixture(scope="module")
def result():
    rng = np.random.default_rng(0)

    def measured(number):
        times = {
            "quiet": rng.lognormal(0, 0.003),
            "noisy": rng.lognormal(0, 0.08),
            "two modes": rng.lognormal(0, 0.003) * rng.choice([1, 1.15], p=[0.7, 0.3]),
            "stepped": rng.lognormal(0, 0.003) * (2 if number > 30 else 1),
        }
        young = [case("young", 1.0)] * (number > 57)
        return run(*(case(name, time) for name, time in times.items()), *young)

    return calibrate([measured(number) for number in range(60)], zlgate.Policy())


def test_noisy_and_two_mode_cases_are_told_apart_and_a_step_is_neither(result):
    assert [each.id for each in result.cases if each.second_mode_percent] == ["two modes"]
    assert [each.id for each in result.cases if each.noisy] == ["noisy", "two modes"]
    assert result.cases[2].second_mode_percent == pytest.approx(15, abs=1)
    assert result.cases[-1].noise_percent is None


def test_the_smallest_slowdown_follows_the_noise(result):
    quiet, noisy = result.cases[:2]
    assert 2 < quiet.smallest_confirmed_percent < 3
    assert 10 < noisy.smallest_confirmed_percent < 20
    assert 10 < quiet.smallest_unconfirmed_percent < noisy.smallest_unconfirmed_percent


def test_resampled_pull_requests_stay_within_the_budget(result):
    assert result.confirmed.trials == 200
    assert result.confirmed.failed <= 1


def test_a_freak_run_is_a_false_alarm_and_a_lasting_step_is_not():
    times = [1.0] * 8 + [2.0] * 8 + [4.0] + [2.0] * 6
    alarms = calibrate([run(case("a", time)) for time in times], zlgate.Policy()).unconfirmed
    assert (alarms.trials, alarms.failed) == (20, 1)
