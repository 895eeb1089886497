"""A named condition that holds or fails, with a reason."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, slots=True)
class Predicate:
    name: str
    passed: bool
    detail: str = ""
    children: tuple["Predicate", ...] = ()

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Predicate":
        children = tuple(map(cls.from_dict, data["children"]))
        return cls(data["name"], data["passed"], data["detail"], children)

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "passed": self.passed,
            "detail": self.detail,
            "children": [child.to_dict() for child in self.children],
        }


class LazyPredicate(Predicate):
    """A predicate whose detail is put into words only if it is read, as most never are."""

    __slots__ = ("_word",)
    _word: Callable[[], str]

    def __init__(self, name: str, passed: bool, word: Callable[[], str]):
        assign = object.__setattr__  # a predicate is frozen
        assign(self, "name", name)
        assign(self, "passed", passed)
        assign(self, "children", ())
        assign(self, "_word", word)

    @property
    def detail(self) -> str:
        return self._word()

    def __reduce__(self) -> tuple[Any, ...]:
        return Predicate, (self.name, self.passed, self.detail)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Predicate) and self.to_dict() == other.to_dict()

    __hash__ = Predicate.__hash__
