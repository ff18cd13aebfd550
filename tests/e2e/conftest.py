import os
import subprocess
from pathlib import Path

import pytest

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
