"""FlagGems' record logs and result JSON."""

import json
import re
from typing import Any

from zlgate.readers import flaggems_tables
from zlgate.readers.source import Results, Source

_RECORD = re.compile(r'\{\s*"op_name"')
# Such as `[INFO] `. A record with nothing before it, or inside other JSON, is in the documents.
_LOG_PREFIX = re.compile(r'\s*[^\s{"].*')


def _outcomes(source: Source) -> list[tuple[str, Any]]:
    return [
        (op, outcome)
        for document in source.documents
        for op, outcome in document.items()
        if isinstance(outcome, dict) and ("details" in outcome or "test_case" in outcome)
    ]


def recognises(source: Source) -> bool:
    return bool(_RECORD.search(source.text) or _outcomes(source))


def read(source: Source) -> Results:
    outcomes = _outcomes(source)
    records = [record for _, outcome in outcomes for record in outcome.get("details") or []]
    records += source.having("op_name")
    for number, line in enumerate(source.lines, 1):
        start = _RECORD.search(line)
        if start and _LOG_PREFIX.fullmatch(line, 0, start.start()):
            try:
                records.append(json.JSONDecoder().raw_decode(line, start.start())[0])
            except ValueError as error:
                raise source.error(number, f"the record is cut or damaged: {error}") from error
    warnings = [
        f"The test of `{op}` failed, and the case that failed is not in the file: "
        + str(outcome.get("reason")).partition("\n")[0]
        for op, outcome in outcomes
        if outcome.get("result") == "failed"
    ]
    return flaggems_tables.results(map(flaggems_tables.of_record, records), warnings)
