from collections import Counter

import numpy as np

from evaluation import peers, verdicts, worlds


def test_on_simulated_noise_zlgate_is_quiet_and_sharp_where_a_threshold_is_not(monkeypatch):
    monkeypatch.setattr(verdicts, "SINGLE", {"10%": 0.10})
    requests = enumerate(worlds.simulate(100, 12, np.random.default_rng(0)))
    tallies = [verdicts.trial((each, turn, False)) for turn, each in requests]
    found = {rule: sum((each[rule] for each in tallies), Counter()) for rule in tallies[0]}
    assert found["zlgate"]["unchanged"] == 0
    assert found["zlgate"]["10%"] >= 10
    assert found["zlgate"]["3× in 70% passed"] <= 1
    assert found["zlgate"]["25% passed"] == found["zlgate, unconfirmed"]["2× passed"] == 0
    assert found["5% threshold"]["unchanged"] >= 10


def test_on_a_real_gpu_history_too(test_data):
    path = test_data / "traces/cudajl.parquet"
    found = Counter()
    for request in worlds.replay(path, 20, np.random.default_rng(0), level_steps=True):
        gate = verdicts.Gate(request)
        slower = verdicts.slowed(request, list(range(len(request.ids))), 0.10)
        found["unchanged"] += bool(gate(request, confirm=True))
        found["suite 10%"] += bool(gate(slower, confirm=True))
        found["asv"] += bool(peers.asv(request))
    assert (found["unchanged"], found["suite 10%"]) == (0, 20)
    assert found["asv"] >= 12
