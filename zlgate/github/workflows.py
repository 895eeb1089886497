"""The GitHub workflows that `init` writes."""

import json
import re
from collections.abc import Sequence
from importlib import metadata
from importlib.resources import files
from pathlib import Path
from urllib.parse import unquote

from zlgate.history.git import Repository
from zlgate.model.errors import ZlgateError

# No account can have this name, so a workflow that still has it runs nobody's code.
UNKNOWN_ACTION = f"SET_THE_OWNER/zlgate@{'0' * 40}"

_ON_GITHUB = re.compile(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")
_CHECKOUT = """
      - uses: actions/checkout@v7 # zizmor: ignore[unpinned-uses]
        with:
          persist-credentials: false"""


def workflows(
    action: str,
    branch: str,
    runners: Sequence[str],
    shards: int,
    folder: str = ".",
    *,
    inspect: bool = True,
) -> dict[str, str]:
    """Each file's text, by its path in the repository. `folder` holds asv.conf.json.

    `inspect` adds the job that compiles Triton kernels.
    """
    for label in runners:
        if not re.fullmatch(r"\w[\w.-]*", label):
            raise ZlgateError(f"--runner {label!r}: use letters, digits, `.`, `_` and `-`")
    if not re.fullmatch(r"\./[\w./-]*|[\w.-]+/[\w./-]+@[\w./-]+", action):
        raise ZlgateError(f"--action {action!r}: write OWNER/REPOSITORY@REF, or ./PATH")
    local = action.startswith("./")
    on_amd = [bool(re.search(r"rocm|amd|gfx|mi\d", label, re.IGNORECASE)) for label in runners]
    targets = list(dict.fromkeys("gfx942" if amd else "sm_90" for amd in on_amd if inspect))
    values = {
        "TARGETS": json.dumps(targets),
        "ACTION": action + (" # zizmor: ignore[self-repository]" if local else ""),
        "BRANCH": json.dumps(branch),
        "RUNNERS": json.dumps(list(runners)),
        "SHARDS": json.dumps(list(range(1, shards + 1))),
        "TOTAL": str(shards),
        "EXPECT": json.dumps(",".join([*runners, *targets])),
        "FOLDER": "" if folder == "." else f"\n          working-directory: {json.dumps(folder)}",
        "CHECKOUT": _CHECKOUT if local else "",
        "NEEDS": "[gate, inspect]" if inspect else "[gate]",
    }

    def filled(name: str) -> str:
        template = (files("zlgate.github") / "templates" / name).read_text(encoding="utf-8")
        return re.sub(r"__([A-Z]+)__", lambda match: values[match[1]], template)

    values["INSPECT"] = f"{filled('inspect-job.yml')}\n" if inspect else ""
    labels = {".github/actionlint.yaml": f"self-hosted-runner:\n  labels: {values['RUNNERS']}\n"}
    names = "zlgate.yml", "zlgate-comment.yml"
    return labels | {f".github/workflows/{name}": filled(name) for name in names}


def own_action() -> str:
    """The repository and commit that this zlgate was installed from, if that is on GitHub."""
    source = json.loads(metadata.distribution("zlgate").read_text("direct_url.json") or "{}")
    url = source.get("url", "")
    commit = source.get("vcs_info", {}).get("commit_id")
    if "dir_info" in source:
        try:
            clone = Repository.around(Path(unquote(url.removeprefix("file://"))))
            url = clone.git("remote", "get-url", "origin").strip()
            commit = clone.commit("HEAD")
        except ZlgateError:
            return UNKNOWN_ACTION
    found = _ON_GITHUB.search(url)
    return f"{found[1]}@{commit}" if found and commit else UNKNOWN_ACTION
