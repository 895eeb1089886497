import json
import os
import threading
from pathlib import Path

import pytest
from werkzeug.serving import make_server

from tests.github.stand_in import StandIn


@pytest.fixture(scope="session")
def openapi():
    if not os.environ.get("ZLGATE_GITHUB_OPENAPI"):
        pytest.skip("ZLGATE_GITHUB_OPENAPI does not name GitHub's OpenAPI description")
    return json.loads(Path(os.environ["ZLGATE_GITHUB_OPENAPI"]).read_bytes())


@pytest.fixture
def serve():
    """Serves a WSGI application on loopback, and gives its address."""
    servers = []

    def start(application):
        servers.append(server := make_server("127.0.0.1", 0, application, threaded=True))
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()


@pytest.fixture
def github(openapi, serve):
    stand_in = StandIn(openapi)
    stand_in.url = serve(stand_in)
    yield stand_in
    assert stand_in.violations == []
