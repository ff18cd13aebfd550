import pytest
from local_server import Server
from loopback import riffle_local


@pytest.fixture(scope="session")
def server():
    """One `riffle local` for many tests. Each uses tables of its own."""
    with riffle_local("--no-trigger") as endpoint:
        yield Server(endpoint)
