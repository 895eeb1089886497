"""The plain table: one row a sample, as CSV, Parquet or an Arrow table."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from zlgate.model.case import Case, Measurement, parse_params
from zlgate.model.errors import ZlgateError
from zlgate.model.ragged import Floats, Ints
from zlgate.readers.names import bracketed
from zlgate.readers.source import MOST_CASES, Results, Source
from zlgate.readers.unique import told_apart

REQUIRED = ("case", "seconds")
_AMOUNTS = ("bytes", "flops", "peak_bytes_per_second")
_KNOWN = (*REQUIRED, "op", "role", "round", "device", "error", *_AMOUNTS)
_MOST_TITLE_LINES = 100

Place = Callable[[int], str]
"""Names a row, counted from 0, for an error message."""


def recognises(source: Source) -> bool:
    return _header(_text(source)) is not None


def _text(source: Source) -> str:
    """Cleaned as a log only if it is one, since a column may well hold time stamps."""
    return source.text if not source.is_log and _header(source.text, 1) else source.log


def read(source: Source) -> Results:
    text = _text(source)
    name = str(source.path)
    header = _header(text)
    assert header is not None
    start, line, delimiter, titles = header
    rejected: list[Any] = []

    def on_wrong_width(row: Any) -> str:
        if not row.text.strip(f' \t"{delimiter}'):
            return "skip"
        rejected.append(row)
        return "error"

    try:
        table = pyarrow.csv.read_csv(
            io.BytesIO(text[start:].encode() + b"\n"),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=1 << 24),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_wrong_width,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(titles, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if not rejected:
            raise ZlgateError(f"{name} is not valid CSV: {error}") from error
        row = rejected[0]
        raise ZlgateError(
            f"{name}, line {line + row.number - 1}: {row.actual_columns} fields where the header "
            f"has {row.expected_columns}: {row.text[:80]!r}"
        ) from error
    return Results(read_table(table, name, lambda row: f"{name}, line {line + 1 + row}"))


def _header(
    text: str, most_lines: int = _MOST_TITLE_LINES
) -> tuple[int, int, str, list[str]] | None:
    """The header's offset, line number, delimiter and titles."""
    offset = 0
    for number, line in enumerate(islice(io.StringIO(text[: 1 << 20], newline=""), most_lines), 1):
        for delimiter in ",;\t" if len(line) < 100_000 else "":
            titles = next(csv.reader([line], delimiter=delimiter), [])
            if set(REQUIRED) <= {_column_name(title) for title in titles}:
                return offset, number, delimiter, titles
        offset += len(line)
    return None


def is_known(title: str) -> bool:
    return _column_name(title) in _KNOWN


def _column_name(title: str) -> str:
    return re.sub(r"[ -]", "_", title.strip().lower())


def read_table(table: pa.Table, name: str, place: Place | None = None) -> list[Measurement]:
    columns = _Columns(table, name, place or (lambda row: f"{name}, row {row + 1}"))
    case, cases = columns.text("case")
    op, ops = columns.text("op")
    error, errors = columns.text("error")
    rounds, _ = columns.text("round")
    device, devices = columns.text("device")
    role, references = columns.roles()
    seconds, timed = columns.numbers("seconds")
    amounts = {amount: columns.amounts(amount) for amount in _AMOUNTS}

    used = (case > 0) | (op > 0) | (error > 0) | timed
    columns.refuse(used & (case == 0), "the `case` is empty")
    rows = np.flatnonzero(used)
    if not len(rows):
        return []
    keys = (op * len(cases) + case)[rows]
    if several_devices := len(devices) > 2:
        keys = _by_device(keys, device[rows])
    _, first, group = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) > MOST_CASES:
        raise _too_many_cases(name)
    group = first[group]  # cases keep the order of the file
    order = np.lexsort((rounds[rows], role[rows], group))
    rows = rows[order]
    group = group[order]
    seconds = seconds[rows]
    rounds = rounds[rows]
    role = role[rows]
    is_reference = role > 0
    error = error[rows]
    timed = timed[rows]

    starts = np.flatnonzero(np.diff(group, prepend=-1))
    new_round = np.diff(group, prepend=-1) | np.diff(rounds, prepend=-1)
    new_round |= np.diff(role, prepend=-1)
    by_case: dict[int, dict[int, list[Floats]]] = {}
    all_timed = timed.all()
    for start, end in pairwise([*np.flatnonzero(new_round).tolist(), len(rows)]):
        samples = seconds[start:end] if all_timed else seconds[start:end][timed[start:end]]
        by_case.setdefault(group[start], {}).setdefault(role[start], []).append(samples)

    def per_case(values: Floats) -> Iterator[float | None]:
        own = np.fmax.reduceat(np.where(is_reference, np.nan, values[rows]), starts)
        either = np.where(np.isnan(own), np.fmax.reduceat(values[rows], starts), own)
        return (value if value > 0 else None for value in either.tolist())

    measurements = []
    for row, by_role, failure, untimed, size, flops, peak in zip(
        rows[starts].tolist(),
        by_case.values(),
        np.maximum.reduceat(error, starts).tolist(),
        np.maximum.reduceat(~timed & ~is_reference, starts).tolist(),
        *(per_case(values) for values in amounts.values()),
        strict=True,
    ):
        found = _case(ops[op[row]], cases[case[row]])
        found.bytes = size
        found.flops = flops
        found.peak_bytes_per_second = peak
        if failure or untimed:
            found = found.ended("error", errors[failure] or "a row has no time and no error")
        measurement = Measurement(found, by_role.pop(0, []), by_role.get(1, []))
        if by_role.keys() - {1}:
            measurement = measurement.against({references[at]: by_role[at] for at in by_role})
        measurements.append(measurement)
    if not several_devices:
        return measurements
    stated = np.maximum.reduceat(device[rows], starts).tolist()
    return told_apart(
        zip(({"device": devices[each]} for each in stated), measurements, strict=True)
    )


def _too_many_cases(name: str) -> ZlgateError:
    return ZlgateError(f"{name} has more than the limit of {MOST_CASES:,} cases. Split it")


def _by_device(keys: Ints, device: Ints) -> Ints:
    """A key for each case and device. A row that names none goes with its case's first."""
    _, case = np.unique(keys, return_inverse=True)
    first = np.full(case.max() + 1, device.max())
    np.minimum.at(first, case[device > 0], device[device > 0])
    result: Ints = case * (device.max() + 1) + np.where(device > 0, device, first[case])
    return result


def _case(op: str, case: str) -> Case:
    return Case(f"{op}[{case}]", op, parse_params(case)) if op else bracketed(case)


class _Columns:
    """A table's columns, whatever their letter case and Arrow type."""

    def __init__(self, table: pa.Table, name: str, place: Place):
        self._length = table.num_rows
        self._name = name
        self._place = place
        self._columns: dict[str, pa.Array] = {}
        for title, column in zip(table.column_names, table.columns, strict=True):
            key = _column_name(title)
            if key in self._columns:
                raise ZlgateError(f"{name} has two columns called `{key}`")
            if key in _KNOWN:
                self._columns[key] = column.combine_chunks()
        for key in REQUIRED:
            if key not in self._columns:
                found = ", ".join(table.column_names[:20])
                raise ZlgateError(f"{name} has no column `{key}`; it has: {found}")

    def refuse(self, rows: Any, reason: str) -> None:
        if rows.any():
            raise ZlgateError(f"{self._place(int(rows.argmax()))}: {reason}")

    def text(self, key: str) -> tuple[Ints, list[str]]:
        """Each row's code, and the text of each code. Code 0 is the empty text."""
        if key not in self._columns:
            return np.zeros(self._length, dtype=np.int64), [""]
        try:
            encoded = self._columns[key].cast(pa.string()).dictionary_encode("encode")
        except pa.ArrowException as error:
            raise ZlgateError(f"{self._name}: the column `{key}` is not text: {error}") from error
        if key in ("case", "op") and len(encoded.dictionary) > MOST_CASES:
            raise _too_many_cases(self._name)
        codes = {"": 0}
        recoded = [
            codes.setdefault((text or "").strip(), len(codes))
            for text in encoded.dictionary.to_pylist()
        ]
        return np.array(recoded, dtype=np.int64)[encoded.indices.to_numpy()], list(codes)

    def roles(self) -> tuple[Ints, list[str]]:
        """Each row's code, and the name of each: 0 is the kernel, and 1 a reference with none."""
        role, texts = self.text("role")
        codes = {"": 0, "reference": 1}
        recoded = []
        for code, text in enumerate(texts):
            kind, _, name = (part.strip() for part in text.partition(":"))
            if kind.lower() == "reference":
                recoded.append(codes.setdefault(name or "reference", len(codes)))
                continue
            if text.lower() not in ("", "kernel"):
                reason = f"the role is {text!r}, not `kernel`, `reference` or `reference:NAME`"
                self.refuse(role == code, reason)
            recoded.append(0)
        return np.array(recoded, dtype=np.int64)[role], list(codes)

    def numbers(self, key: str) -> tuple[Floats, Any]:
        """The values, NaN where empty, and which rows are not empty."""
        column = self._columns.get(key)
        if column is None:
            return np.full(self._length, np.nan), np.zeros(self._length, dtype=bool)
        if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
            column = self._parsed(key)
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return values, column.is_valid().to_numpy(zero_copy_only=False)

    def _parsed(self, key: str) -> pa.Array:
        column = self._columns[key]
        if pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
            raise ZlgateError(f"{self._name}: the column `{key}` holds {column.type}, not numbers")
        text = pc.utf8_trim_whitespace(column.cast(pa.string()))
        text = pc.if_else(pc.equal(text, ""), None, text)
        try:
            return text.cast(pa.float64())
        except pa.ArrowInvalid as error:
            number = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
            row = max(0, pc.index(pc.match_substring_regex(text, number), False).as_py())
            raise ZlgateError(
                f"{self._place(row)}: `{key}` is {text[row].as_py()!r}, not a number. "
                "Write it like 8.2e-06, with a decimal point and no unit or grouping"
            ) from error

    def amounts(self, key: str) -> Floats:
        values, _ = self.numbers(key)
        self.refuse((values < 0) | np.isinf(values), f"`{key}` is negative or infinite")
        return values
