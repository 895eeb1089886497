from collections import Counter

import zlgate
from tests.made import by_id, reported
from zlgate.model.case import Case
from zlgate.model.selection import Selection

SUITE = "import lib\ndef track_cost(n): return lib.COSTS[n]\ntrack_cost.params = list(lib.COSTS)"


def test_each_case_is_in_one_shard_and_shards_are_balanced():
    shards = [Selection.of((), f"{n}/4") for n in (1, 2, 3, 4)]
    cases = [Case(f"op{n % 20}[size={2 ** (n // 20)}]", "op") for n in range(1000)]
    owners = [[shard for shard in shards if shard.takes(case)] for case in cases]
    assert {len(each) for each in owners} == {1}
    assert max(Counter(each[0] for each in owners).values()) < 1.15 * 250
    assert Selection.union(shards).whole
    assert not Selection.union(shards[1:]).whole


def test_shards_add_up_to_one_verdict_and_a_missing_one_is_no_pass(scripted):
    def judge_shard(number, file):
        verdict = scripted.compare(True, shard=f"{number}/2")
        repo.write({f"../{file}": zlgate.render(verdict, "json")})
        return verdict.outcome

    def comment(*files):
        return "comment", *(f"../{file}" for file in files), "--no-post"

    repo = scripted.repo
    ids = [f"m.track_cost[param1={n}]" for n in range(9)]
    scripted.commit(dict.fromkeys(ids, 100))
    for number in (1, 2, 3):
        scripted.run(shard=f"{number}/3")
    repo.branch("feature")
    repo.commit()
    assert judge_shard(1, "1.json") == "pass"
    assert "shard `2/2`" in reported(scripted.compare(), "inconclusive")["gaps"][0]
    repo.zlgate(*comment("1.json"), expect=3)
    assert judge_shard(2, "2.json") == "pass"
    merged = repo.json(*comment("1.json", "2.json"), expect=0)
    assert (len(merged["cases"]), merged["warnings"]) == (9, [])
    assert [each["baseline_runs"] for each in merged["comparisons"]] == [1, 1]

    scripted.commit(dict.fromkeys(ids[:8], 100) | {ids[0]: 105})
    for number in (1, 2):
        judge_shard(number, f"new{number}.json")
    rows = by_id(reported(scripted.compare(False), "fail"))
    assert rows == by_id(repo.json(*comment("new1.json", "new2.json"), expect=1))
    assert [rows[ids[n]]["change"] for n in (0, 8)] == ["regressed", "missing"]
    assert "different commits" in repo.zlgate(*comment("1.json", "new2.json"), expect=2).stderr


def test_an_empty_shard_passes_and_a_bad_one_is_refused(project):
    repo = project({"lib.py": "COSTS = {0: 1}", "bench/m.py": SUITE})
    for number in (1, 2):
        repo.zlgate("compare", "--measure", "--shard", f"{number}/2", expect=0)
    shards = [repo.json("run", "--shard", f"{number}/2", expect=0) for number in (1, 2)]
    assert sorted(len(each["cases"]) for each in shards) == [0, 1]
    assert "I from 1 to N" in repo.zlgate("run", "--shard", "0/2", expect=2).stderr
