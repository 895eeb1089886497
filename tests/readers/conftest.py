import json

import pytest

import zlgate


@pytest.fixture
def read(tmp_path):
    def reading(content, **hints):
        text = content if isinstance(content, str) else json.dumps(content)
        (tmp_path / "results").write_text(text, encoding="utf-8")
        return zlgate.read(tmp_path / "results", **hints)

    return reading
