"""A named condition that holds or fails, with a reason."""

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
