"""Suspects are measured again on the runner that measured them."""

from tests.gate.scripted import measured
from tests.made import by_id, reported


def test_a_freak_run_fails_unconfirmed_and_is_cleared_on_the_runner(scripted):
    scripted.run(runner="lab")
    scripted.repo.branch("feature")
    scripted.commit()
    freak = {"a": 2, "b": 1}
    scripted.disturb = lambda commit, case_id, _: measured(commit, case_id, freak[case_id])
    scripted.run(runner="lab")
    scripted.disturb = None
    scripted.said.clear()
    assert (scripted.compare(False).outcome, scripted.said) == ("fail", [])
    assert "could not be measured again" in reported(scripted.compare(), "fail")["warnings"][0]
    assert by_id(reported(scripted.compare(runner="lab"), "pass"))["a"]["confirmed"]


def test_the_time_budget_leaves_a_suspect_unsure_and_a_later_compare_goes_on(scripted, tmp_path):
    scripted.repo.branch("feature")
    scripted.commit({"a": 1.05, "b": 1})
    short = tmp_path / "short.toml"
    short.write_text("confirm_seconds = 0")
    row = by_id(reported(scripted.compare(True, settings_file=short), "pass"))["a"]
    assert (row["change"], row["pairs"]) == ("unsure", 1)
    scripted.said.clear()
    assert scripted.compare().outcome == "fail"
    assert "Pair 7: 1 suspect" in scripted.said
    assert "Pair 8" not in "\n".join(scripted.said)
