import os
import subprocess
from pathlib import Path

import pytest
from loopback import environment, free_port, running, wait_for_port

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def sam():
    """Builds the function once, and gives a way to run SAM with further environment variables."""

    def run(*arguments, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        command = [ROOT / "tools/offline-sam", *arguments]
        return subprocess.run(command, cwd=ROOT, env=inherited | variables, check=True, stdout=subprocess.PIPE).stdout

    run("build")
    return run


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    # By default it listens on every address, starts other servers, and enforces no role.
    settings = {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(port), "AUTH": "true", "LAMBDA_EXECUTOR": "local"}
    settings |= {"IOT_MTLS_ENABLED": "0", "SFTP_ENABLED": "0"}
    ministack = Path(os.environ["RIFFLE_TOOLS"], "ministack/bin/ministack")
    with running([ministack], env=environment(url) | settings, cwd=tmp_path_factory.mktemp("ministack")):
        wait_for_port(port)
        yield url
