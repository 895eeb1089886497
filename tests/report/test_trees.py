from zlgate.model.predicate import Predicate
from zlgate.report.trees import tree

RULE = "-" * 80
RAN = Predicate("ran", True)
SLOW = Predicate("latency", False, "110.0 µs > 95.9 µs")


def test_only_failing_rows_print():
    assert tree("softmax[cols=8]", Predicate("all", False, "", (RAN, SLOW))).split("\n") == [
        RULE,
        "PREDICATE: softmax[cols=8]",
        RULE,
        "[!!]  all",
        "[!!]    latency                     110.0 µs > 95.9 µs",
        RULE,
        "Result: NO MATCH",
        RULE,
    ]


def test_a_tree_that_holds_prints_only_when_verbose():
    root = Predicate("all", True, "", (RAN,))
    assert tree("a", root) == ""
    assert tree("a", root, verbose=True).split("\n")[3:7] == [
        "[OK]  all",
        "[OK]    ran",
        RULE,
        "Result: MATCH",
    ]
