"""A throwaway project, driven through the command line as a user would."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Scratch:
    root: Path

    @classmethod
    def create(cls, root: Path, files: dict[str, str] | None = None) -> "Scratch":
        """With `files`, also runs `zlgate init`. Either way, main has one commit."""
        root.mkdir(parents=True, exist_ok=True)
        project = cls(root)
        project.git("init", "--initial-branch=main")
        if files:
            project.write(files)
            project.zlgate("init", expect=0)
        project.commit()
        return project

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def edit(self, name: str, old: str, new: str) -> None:
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text, f"{name} has no {old!r}"
        (self.root / name).write_text(text.replace(old, new), encoding="utf-8")

    def commit(self, message: str = "Change") -> str:
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--no-gpg-sign", "--message", message)
        return self.git("rev-parse", "HEAD")

    def branch(self, name: str, start: str = "main") -> None:
        self.git("switch", "--create", name, start)

    def git(self, *args: str) -> str:
        identity = ["-c", "user.name=zlgate", "-c", "user.email=zlgate@invalid"]
        return self.call(["git", *identity, *args], expect=0).stdout.strip()

    def asv(self, *args: str, **options):
        return self.call([sys.executable, "-m", "asv", *args], **options)

    def zlgate(self, *args, **options):
        return self.call([sys.executable, "-m", "zlgate", *map(str, args)], **options)

    def json(self, *args, **options) -> dict:
        done = self.zlgate(*args, "--format", "json", **options)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def call(self, command: list[str], *, expect: int | None = None, env: dict | None = None):
        done = subprocess.run(
            command,
            cwd=self.root,
            env=environment() | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
        assert expect in (None, done.returncode), (
            f"{command[2:]} gave {done.returncode}\n{done.stdout}\n{done.stderr}"
        )
        return done


def environment() -> dict[str, str]:
    """Without what would tie a command to the job that this runs in."""
    foreign = ("ZLGATE_HISTORY", "ZLGATE_RUNNER", "GITHUB_", "GH_TOKEN", "GIT_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
