import os
import subprocess
from pathlib import Path

import pytest
from emulator import ministack
from stack import ROOT, deployable


def run_sam(*arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    # The emulator is done long before the five seconds that SAM waits between looks.
    settings = inherited | {"SAM_CLI_POLL_DELAY": "0.5"} | variables
    command = [ROOT / "tools/offline-sam", *arguments]
    return subprocess.run(command, cwd=ROOT, env=settings, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture(scope="session")
def function():
    """The function's folder or zip: the one that RIFFLE_FUNCTION names, or else one that is built now."""
    if prebuilt := os.environ.get("RIFFLE_FUNCTION"):
        return Path(prebuilt).resolve()
    run_sam("build")
    return ROOT / ".aws-sam/build/Loader"


@pytest.fixture(scope="session")
def sam(function, tmp_path_factory):
    """Gives a way to run SAM with further environment variables. It deploys that function."""
    if not os.environ.get("RIFFLE_FUNCTION"):
        return run_sam
    template = deployable((ROOT / "template.yaml").read_text(), function, tmp_path_factory.mktemp("template"))

    def run(*arguments, **variables):
        if arguments[0] == "deploy" and "--template-file" not in arguments:
            arguments = (*arguments, "--template-file", template)
        return run_sam(*arguments, **variables)

    return run


@pytest.fixture(scope="session")
def endpoint(tmp_path_factory):
    with ministack(tmp_path_factory.mktemp("ministack")) as url:
        yield url
