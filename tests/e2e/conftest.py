import subprocess
from pathlib import Path

import pytest
from loopback import environment

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def sam():
    """Builds the function once, and gives a way to run SAM against an endpoint."""

    def run(*arguments, endpoint="http://127.0.0.1:1"):
        command = [ROOT / "tools/offline-sam", *arguments]
        return subprocess.run(command, cwd=ROOT, env=environment(endpoint), check=True, stdout=subprocess.PIPE).stdout

    run("build")
    return run
