"""`sam local invoke` in Docker, against `riffle local`. No image is pulled."""

import io
import json
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from loopback import client, riffle_local

ROOT = Path(__file__).parents[2]
IMAGE = "riffle-e2e-base"


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def base_image(sam):
    """Stands in for provided.al2023: what SAM's own layer and the function need, taken from this machine."""
    programs = {f"/bin/{name}": shutil.which(name) for name in ("sh", "mv", "chmod")}
    linked = [*programs.values(), ROOT / ".aws-sam/build/Loader/bootstrap"]
    libraries = {path for program in linked for path in re.findall(r"(/\S+) \(0x", output("ldd", program))}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as root:
        for name, path in (programs | {path: path for path in libraries}).items():
            root.add(path, arcname=name)
        root.add("/etc/ssl/certs/ca-certificates.crt")
        root.add("/tmp", recursive=False)
    subprocess.run(["docker", "import", "-", IMAGE], input=archive.getvalue(), check=True)
    yield IMAGE
    subprocess.run(["docker", "rmi", "--force", *output("docker", "images", "--quiet", IMAGE).split()], check=True)


def test_a_sample_event_loads_its_file(sam, base_image):
    # SAM keeps its container on Docker's bridge, where this machine's address is the gateway's.
    gateway = output("docker", "network", "inspect", "bridge", "--format", "{{(index .IPAM.Config 0).Gateway}}")
    with riffle_local("--no-trigger", "--host", gateway) as endpoint:
        client("s3", endpoint).upload_file(ROOT / "samples/messages.csv", "uploads", "messages.csv")
        answer = sam(
            *("local", "invoke", "--event", "events/messages.json", "--env-vars", "events/local-env.json"),
            *("--parameter-overrides", f"EndpointUrl={endpoint}", "--invoke-image", base_image, "--skip-pull-image"),
        )
        (report,) = json.loads(answer)["loads"]
        assert (report["status"], report["records"]["written"]) == ("loaded", 12)
        assert client("dynamodb", endpoint).scan(TableName="riffle")["Count"] == 12
