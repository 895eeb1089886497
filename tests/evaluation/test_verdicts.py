import numpy as np

from evaluation import verdicts, worlds


def totals(requests):
    tallies = [verdicts.trial((each, turn, False)) for turn, each in enumerate(requests)]
    return {
        rule: {key: sum(t[rule][key] for t in tallies) for key in tallies[0][rule]}
        for rule in tallies[0]
    }


def test_on_simulated_noise_zlgate_is_quiet_and_sharp_where_a_threshold_is_not():
    found = totals(worlds.simulate(100, 12, np.random.default_rng(0)))
    assert found["zlgate"]["unchanged"] == 0
    assert found["zlgate"]["10%"] >= 10
    assert found["5% threshold"]["unchanged"] >= 10


def test_on_a_real_gpu_history_too(test_data):
    path = test_data / "traces/cudajl.parquet"
    found = totals(worlds.replay(path, 20, np.random.default_rng(0), level_steps=True))
    assert (found["zlgate"]["unchanged"], found["zlgate"]["suite 10%"]) == (0, 20)
    assert found["asv"]["unchanged"] >= 12
