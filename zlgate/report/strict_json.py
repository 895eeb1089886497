"""Strict JSON: base units, no NaN, null for what is unknown."""

import json
from typing import Any

from zlgate.model.run import Run
from zlgate.model.verdict import Verdict
from zlgate.report.text import json_for_logs


def of_verdict(verdict: Verdict) -> str:
    return dump(verdict.to_dict())


def of_run(run: Run) -> str:
    return dump(run.to_dict())


def dump(data: dict[str, Any]) -> str:
    """The last key's list has a line an entry: easy to grep, and `indent` is slow."""
    encode = json.JSONEncoder(allow_nan=False).encode
    *facts, (last, entries) = data.items()
    lines = [f"  {encode(key)}: {encode(value)}" for key, value in facts]
    listed = ",".join(f"\n    {encode(entry)}" for entry in entries)
    text = ",\n".join([*lines, f"  {encode(last)}: [{listed}\n  ]"])
    return json_for_logs("{\n" + text + "\n}\n")
