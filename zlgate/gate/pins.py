"""What a dependency file asks for."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, Self

_FILE = re.compile(
    r"(.*(requirements|constraints).*\.(txt|in|pip|lock)"
    r"|(.*/)?(pyproject\.toml|setup\.(py|cfg)|Pipfile(\.lock)?|(uv|poetry|pdm|pixi)\.lock"
    r"|pixi\.toml|pylock[^/]*\.toml|[^/]*(environment|conda)[^/]*\.ya?ml|[^/]*Dockerfile[^/]*)"
    r"|\.github/workflows/.*\.ya?ml)"
)
_UNMEASURED = re.compile(r"(^|/)(docs?|examples?)/|(^|[/_-])docs?[._-]")
_CLAUSE = r"(?:[=!<>~]=|[<>])=?\s*\d[\w.*+!-]*"
_PIN = re.compile(
    rf"(?<![\w./-])([A-Za-z][\w.-]*)(?:\[[^\]]*\])?[ (]*({_CLAUSE}(?:\s*,\s*{_CLAUSE})*|@ *\w+\S*://\S+)"
)
_BARE_NAME = re.compile(r"([A-Za-z][\w.-]*)(?:\[[^\]]*\])?\s*(;.*)?")
_DEPENDENCY_KEY = re.compile(r"dependenc|requires|packages$")
ANY = "*"
_SOURCE = "(source)"
"""Stands for whatever comes from a base image or an index."""


def is_dependency_file(name: str) -> bool:
    return bool(_FILE.fullmatch(name)) and not _UNMEASURED.search(name)


@dataclass(frozen=True)
class Pins:
    by_name: dict[str, set[str]]
    """The specifiers of each package, such as `>=2.1`."""

    @classmethod
    def of(cls, name: str, text: str) -> Self:
        by_name = defaultdict(set)
        for package, specifier in _entries(PurePosixPath(name), text):
            by_name[re.sub(r"[-_.]+", "-", package).lower()].add("".join(specifier.split()))
        return cls(dict(by_name))

    def asked(self, name: str) -> set[str]:
        return self.by_name.get(name, set())

    def allows(self, name: str, version: str) -> bool:
        """True also where that cannot be told."""
        from packaging.specifiers import InvalidSpecifier, SpecifierSet
        from packaging.version import InvalidVersion

        specifiers = self.asked(name) - {ANY}
        if urls := [each for each in specifiers if each.startswith("@")]:
            commits = re.findall(r"@([0-9a-f]{7})[0-9a-f]*\b", " ".join(urls))
            return not commits or any(commit in version for commit in commits)
        with suppress(InvalidSpecifier, InvalidVersion):
            allowed = [SpecifierSet(e).contains(version, prereleases=True) for e in specifiers]
            return any(allowed) or not specifiers
        return True


def _entries(file: PurePosixPath, text: str) -> Iterator[tuple[str, str]]:
    if file.name == "Pipfile.lock":
        yield from re.findall(r'"([\w.-]+)": *\{[^{}]*"version": *"([^"]+)"', text)
        return
    with suppress(tomllib.TOMLDecodeError):
        if file.suffix in (".toml", ".lock") or file.name == "Pipfile":
            yield from _of_toml(tomllib.loads(text))
            return
    for line in text.splitlines():
        line = re.sub(r"(^|\s)#.*", "", line).strip()
        if line.startswith(("FROM ", "-i ", "-f ", "--index", "--extra-index", "--find-links")):
            yield _SOURCE, line
        elif file.suffix in (".yml", ".yaml"):  # conda's `- numpy=1.26` means any 1.26
            yield from _PIN.findall(re.sub(r"^- *([\w.-]+)=([\d.]*\d).*", r"\1==\2.*", line))
        elif file.suffix in (".txt", ".in", ".pip"):
            yield from _of_requirement(line)
        else:
            yield from _PIN.findall(line)


def _of_requirement(text: str) -> list[tuple[str, str]]:
    bare = _BARE_NAME.fullmatch(text)
    return [(bare[1], ANY)] if bare else _PIN.findall(text.partition(";")[0])


def _of_toml(table: dict[str, Any], are_dependencies: bool = False) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        holds = are_dependencies or bool(_DEPENDENCY_KEY.search(key))
        if key in ("package", "packages") and isinstance(value, list):  # a lock file's
            locked = (each for each in value if isinstance(each, dict) and "version" in each)
            yield from ((str(each.get("name")), f"=={each['version']}") for each in locked)
        elif isinstance(value, list) and holds:
            yield from (pin for e in value if isinstance(e, str) for pin in _of_requirement(e))
        elif isinstance(value, dict) and not (are_dependencies and "version" in value):
            yield from _of_toml(value, holds)
        elif are_dependencies:  # Poetry's `torch = "2.1"`
            specifier = str(value["version"] if isinstance(value, dict) else value)
            yield key, _from_poetry(specifier)


def _from_poetry(specifier: str) -> str:
    if caret := re.fullmatch(r"\^(((?:0\.)*\d+)[\d.]*)", specifier):
        return f">={caret[1]},=={caret[2]}.*"
    return f"=={specifier}" if specifier[:1].isdigit() else specifier
