"""The formats, by name."""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from zlgate.model.errors import ZlgateError

if TYPE_CHECKING:
    from zlgate.model.run import Run
    from zlgate.model.verdict import Verdict


class Format(NamedTuple):
    module: str
    """In this package, with the functions `of_verdict` and `of_run`."""
    suffixes: tuple[str, ...]


FORMATS = {
    "terminal": Format("terminal", (".txt", ".log")),
    "markdown": Format("markdown", (".md", ".markdown")),
    "json": Format("strict_json", (".json",)),
    "junit": Format("junit", (".xml",)),
    "csv": Format("spreadsheet", (".csv",)),
    "html": Format("page", (".html", ".htm")),
}


def render(subject: "Verdict | Run", format: str = "terminal") -> str:
    """A verdict or a run as text, in one of the formats that `--format` takes."""
    from zlgate.model.run import Run
    from zlgate.model.verdict import Verdict

    if format not in FORMATS:
        raise ZlgateError(f"unknown format {format!r}. The formats are {', '.join(FORMATS)}")
    if not isinstance(subject, Run | Verdict):
        raise ZlgateError(f"render() takes a verdict or a run, not {type(subject).__name__}")
    module = import_module(f"zlgate.report.{FORMATS[format].module}")
    text: str = (module.of_run if isinstance(subject, Run) else module.of_verdict)(subject)
    return text
