"""A run in progress, written down case by case so that a killed one is not lost."""

import contextlib
import fcntl
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO

from zlgate.history.location import state_folder
from zlgate.history.store import History
from zlgate.model.case import Case, Measurement
from zlgate.model.errors import ZlgateError
from zlgate.model.origin import Origin
from zlgate.model.progress import Say
from zlgate.model.run import Run
from zlgate.model.units import count


class Journal:
    """One JSON line a measurement. The file is locked for as long as its writer lives."""

    def __init__(self, root: Path, history: History, origin: Origin):
        self.origin = origin
        self.measurements: list[Measurement] = []
        self._history = history
        self._path = state_folder(root) / "journal" / f"{origin.id}.jsonl"
        self._path.parent.mkdir(exist_ok=True)
        draft = self._path.with_suffix(".draft")
        self._file = draft.open("w", encoding="utf-8")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self._write({"history": str(history), "origin": asdict(origin)})
        draft.rename(self._path)

    def add(self, measurement: Measurement) -> None:
        self.measurements.append(measurement)
        case, rounds, reference_rounds = measurement
        self._write([asdict(case), rounds, reference_rounds])

    def _write(self, entry: object) -> None:
        self._file.write(json.dumps(entry) + "\n")
        self._file.flush()

    def finish(self, origin: Origin) -> Run:
        """Stores the run. If that fails, the journal stays for `recover`."""
        with self._file:
            self._write({"history": str(self._history), "origin": asdict(origin)})
            run = Run.of(origin, self.measurements)
            try:
                self._history.add(run)
            except ZlgateError as error:
                raise ZlgateError(
                    f"{error}. The run is kept, and stored on the next try"
                ) from error
            self._path.unlink()
        return run


def recover(root: Path, history: History, say: Say) -> list[Run]:
    """Stores the journals that other processes left for this history, as far as it can."""
    recovered = []
    for path in sorted((root / ".zlgate" / "journal").glob("*.jsonl")):
        with (
            contextlib.suppress(BlockingIOError, FileNotFoundError),
            path.open(encoding="utf-8", errors="replace") as file,
        ):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not (run := _replay(file, str(history))):
                continue
            try:
                history.add(run)
            except ZlgateError as error:
                say(f"warning: an earlier run still waits in {path.parent}: {error}")
                break
            path.unlink()
            recovered.append(run)
            kind = "" if run.origin.complete else ", as an incomplete run"
            say(f"Recovered {count(len(run.cases), 'case')} of {run.origin.commit:.8}{kind}")
    return recovered


def _replay(file: IO[str], history: str) -> Run | None:
    origin = None
    measurements = []
    with contextlib.suppress(ValueError, TypeError, KeyError):  # the last line may be torn
        for entry in map(json.loads, file):
            if isinstance(entry, list):
                measurements.append(Measurement(Case(**entry[0]), *entry[1:]))
            elif entry["history"] != history:
                return None
            else:
                stated = Origin.from_dict(entry["origin"])
                origin = stated if origin else replace(stated, complete=False)
    return Run.of(origin, measurements) if origin else None
