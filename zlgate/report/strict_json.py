"""Strict JSON: base units, no NaN, null for what is unknown."""

import json
from typing import Any

from zlgate.model.run import Run
from zlgate.model.verdict import Verdict


def of_verdict(verdict: Verdict) -> str:
    return dump(verdict.to_dict())


def of_run(run: Run) -> str:
    return dump(run.to_dict())


def dump(data: dict[str, Any]) -> str:
    """One line a case: easy to grep, and `indent` would bypass the C encoder."""
    encode = json.JSONEncoder(allow_nan=False).encode
    lines = [f"  {encode(key)}: {encode(value)}" for key, value in data.items() if key != "cases"]
    cases = ",".join(f"\n    {encode(case)}" for case in data["cases"])
    text = ",\n".join([*lines, f'  "cases": [{cases}\n  ]'])
    # GitHub's runner obeys `##[` anywhere in a log.
    return "{\n" + text.replace("##[", "#\\u0023[") + "\n}\n"
