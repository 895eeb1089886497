import fnmatch
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.scratch import Scratch
from zlgate.github.workflows import workflows

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())


class Jobs:
    """Runs the action's steps in order, as the runner would. Artifacts go to a folder."""

    def __init__(self, folder, variables):
        self.folder, self.variables, self.log = folder, variables, ""
        self.temp, self.artifacts = folder / "temp", folder / "artifacts"
        self.installed = set()
        self.temp.mkdir()
        self.artifacts.mkdir()

    def run(self, checkout, event_name, event, **inputs):
        """Gives whether the job succeeded, and the action's outputs."""
        (self.folder / "event.json").write_text(json.dumps(event))
        defaults = {name: spec.get("default") for name, spec in ACTION["inputs"].items()}
        inputs = defaults | {"python": sys.executable, "token": self.variables["token"]} | inputs
        context = {f"inputs.{name}": value for name, value in inputs.items()}
        context["github.event.pull_request.base.ref"] = "main"
        context["runner.temp"] = str(self.temp)
        variables = {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTION_PATH": str(ROOT),
            "GITHUB_API_URL": self.variables["api"],
            "GITHUB_EVENT_NAME": event_name,
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_OUTPUT": str(self.folder / "outputs"),
            "GITHUB_REPOSITORY": self.variables["repository"],
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary"),
            "RUNNER_TEMP": str(self.temp),
        }

        def value(expression):
            code = re.sub(
                r"\b(inputs|steps|runner|github)\.[\w.-]+",
                lambda m: repr(context.get(m[0], "")),
                expression,
            )
            return eval(code.replace("&&", "and").replace("||", "or").replace("always()", "True"))

        def expand(text):
            return re.sub(r"\$\{\{(.*?)\}\}", lambda m: value(m[1].strip()), str(text))

        fine = True
        for step in ACTION["runs"]["steps"]:
            condition = step.get("if", "True")
            if not (value(condition) and (fine or "always()" in condition)):
                continue
            if "uses" in step:
                self.transfer(
                    step["uses"], {key: expand(text) for key, text in step["with"].items()}
                )
                continue
            (self.folder / "outputs").write_text("")
            env = variables | {key: expand(text) for key, text in step["env"].items()}
            script = self.script(step["run"], inputs["command"])
            done = Scratch(checkout).call(["bash", "-eo", "pipefail", "-c", script], env=env)
            self.log += done.stdout + done.stderr
            fine = done.returncode == 0
            for line in (self.folder / "outputs").read_text().splitlines():
                context[f"steps.{step.get('id')}.outputs.{line.partition('=')[0]}"] = (
                    line.partition("=")[2]
                )
        return fine, {name: expand(spec["value"]) for name, spec in ACTION["outputs"].items()}

    def script(self, text, command):
        """These jobs share one venv, so it is made once without the `gpu` extra, and once with."""
        installing = r"(?m)^.*(borrowing_venv.py|pip install).*$"
        needs_gpu_extra = command == "inspect"
        if needs_gpu_extra in self.installed:
            return re.sub(installing, "", text)
        self.installed.add(needs_gpu_extra)
        return text

    def transfer(self, action, given):
        if "upload" in action:
            shutil.copytree(given["path"], self.artifacts / given["name"], dirs_exist_ok=True)
        elif "name" in given:
            shutil.copytree(self.artifacts / given["name"], given["path"])
        else:
            for name in fnmatch.filter(
                (each.name for each in self.artifacts.iterdir()), given["pattern"]
            ):
                shutil.copytree(self.artifacts / name, Path(given["path"], name))


def one_deep(folder, origin, commit):
    """What actions/checkout leaves: one commit, detached, and no branch."""
    folder.mkdir()
    checkout = Scratch(folder)
    checkout.git("init")
    checkout.git("remote", "add", "origin", origin.as_uri())
    checkout.git("fetch", "--depth=1", "origin", commit)
    checkout.git("checkout", "--detach", "FETCH_HEAD")
    return folder


def test_from_a_push_to_the_comment_on_a_one_deep_merge_commit(project, gitea, tmp_path):
    suite = (
        "import lib\ndef track_it(n): return lib.COST if n == 1 else 5\ntrack_it.params = range(6)"
    )
    repo = project({"lib.py": "COST = 100", "bench/m.py": suite})
    old_base = repo.git("rev-parse", "HEAD")
    repo.branch("feature")
    repo.write({"lib.py": "COST = 105", "zlgate.toml": "tolerance_percent = 50"})
    repo.commit()
    repo.git("switch", "main")
    base = repo.commit("Main moves on")
    request = gitea.open_pull_request(repo, "action")
    request["base"]["sha"] = old_base
    repo.branch("merged")
    repo.git("merge", "--no-ff", "feature", "--message", "Merge")
    origin = tmp_path / "origin.git"
    repo.git("clone", "--bare", ".", str(origin))
    jobs = Jobs(tmp_path, {"token": gitea.token, "api": gitea.api, "repository": "gate/action"})

    assert jobs.run(
        one_deep(tmp_path / "main", origin, base), "push", {}, command="record", runner="cuda"
    )[0], jobs.log
    history = Scratch(origin).git("rev-parse", "zlgate-history")
    checkout = one_deep(tmp_path / "pull", origin, repo.git("rev-parse", "merged"))
    event = "pull_request", {"action": "opened", "number": 1, "pull_request": request}
    gates = [
        jobs.run(checkout, *event, command="gate", runner="cuda", shard=f"{n}/2") for n in (1, 2)
    ]
    assert sorted((fine, outputs["outcome"]) for fine, outputs in gates) == [
        (False, "fail"),
        (True, "pass"),
    ], jobs.log
    assert jobs.log.count(f"Measuring {base[:8]}") == 1
    assert jobs.run(checkout, *event, command="inspect", runner="sm_90")[0], jobs.log
    fine, outputs = jobs.run(tmp_path, *event, command="report", expect="cuda,sm_90")

    [comment] = gitea.comments("action")
    assert (fine, outputs["title"]) == (False, "zlgate FAILED: 1 regressed of 6 cases")
    assert f"against `main` at `{base[:7]}` (1 run)" in comment
    assert "value up; confirmed" in comment
    assert "issuecomment" in outputs["comment-url"]
    assert "::error file=bench/m.py,line=2," in jobs.log
    assert gitea.token not in jobs.log
    assert Scratch(origin).git("rev-parse", "zlgate-history") == history
    assert "zlgate FAILED" in (jobs.artifacts / "zlgate-report/report.html").read_text()

    head = request["head"]
    finished = {"head_sha": head["sha"], "head_branch": "feature", "head_repository": head["repo"]}
    assert jobs.run(tmp_path, "workflow_run", {"workflow_run": finished}, command="comment")[0]
    assert (gitea.comments("action"), jobs.log.count("Updated the comment")) == ([comment], 1)


def test_our_own_workflows_are_those_that_init_writes():
    for name, text in workflows("./", "main", ["cuda", "rocm"], 1).items():
        assert (ROOT / name).read_text() == text


@pytest.mark.parametrize(
    "linter", [["actionlint"], ["zizmor", "--offline", "."]], ids=lambda words: words[0]
)
@pytest.mark.parametrize("module", ["triton.language", "numpy"])
def test_the_workflows_lint_clean(repo, linter, module):
    program = shutil.which(linter[0]) or shutil.which(linter[0], path=Path(sys.executable).parent)
    if not program:
        pytest.skip(f"{linter[0]} is not installed")
    repo.write({"ops/kernels.py": f"import {module}"})
    Scratch(repo.root / "ops").zlgate(
        "init", "--runner", "h100", "--runner", "mi300", "--shards", "3", expect=0
    )
    workflow = (repo.root / ".github/workflows/zlgate.yml").read_text()
    assert 'working-directory: "ops"' in workflow
    assert ("inspect" in workflow, "sm_90" in workflow) == (module != "numpy",) * 2
    for folder in (ROOT, repo.root):
        done = subprocess.run(
            [program, *linter[1:]], cwd=folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
