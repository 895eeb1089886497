import pytest

from tests.gate.scripted import ScriptedProject


@pytest.fixture
def scripted(repo):
    """A project whose main has `a` and `b`, at a second each."""
    project = ScriptedProject(repo)
    project.commit({"a": 1, "b": 1})
    return project
