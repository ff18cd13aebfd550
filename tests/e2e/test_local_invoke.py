"""The built function under `sam local invoke` and under SAM's runtime emulator, against `riffle local`."""

import io
import json
import os
import re
import shutil
import subprocess
import tarfile
import urllib.request
from pathlib import Path

import pytest
from loopback import client, environment, free_port, riffle_local, running, wait_for_port

ROOT = Path(__file__).parents[2]
BOOTSTRAP = ROOT / ".aws-sam/build/Loader/bootstrap"
EVENT = ROOT / "events/messages.json"
VARIABLES = json.loads((ROOT / "events/local-env.json").read_text())["Loader"]
NAME = f"riffle-e2e-{os.getpid()}"


def output(*command, stdin=None):
    return subprocess.run(command, input=stdin, check=True, stdout=subprocess.PIPE).stdout.decode().strip()


@pytest.fixture
def base_image(sam):
    """Stands in for provided.al2023, so that nothing is pulled: a shell and libraries from this machine."""
    programs = {f"/bin/{name}": shutil.which(name) for name in ("sh", "mv", "chmod")}
    linked = [*programs.values(), BOOTSTRAP, os.environ["RIFFLE"]]
    libraries = {path for program in linked for path in re.findall(r"(/\S+) \(0x", output("ldd", program))}
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as root:
        for name, path in (programs | {path: path for path in libraries}).items():
            root.add(path, arcname=name)
        root.add("/etc/ssl/certs/ca-certificates.crt")
        root.add("/tmp", recursive=False)
    output("docker", "import", "-", NAME, stdin=archive.getvalue())
    yield NAME
    output("docker", "rmi", *output("docker", "images", NAME, "--format", "{{.Repository}}:{{.Tag}}").split())


@pytest.fixture
def network():
    output("docker", "network", "create", NAME)
    yield NAME
    output("docker", "network", "rm", NAME)


@pytest.fixture
def contained_endpoint(base_image, network):
    """SAM never puts its container on the host's network, so the servers join it on one of their own."""
    port = free_port()
    placement = ("--name", NAME, "--network", network)
    program = ("--volume", f"{os.environ['RIFFLE']}:/riffle:ro", base_image, "/riffle", "local", "--no-trigger")
    published = ("--publish", f"127.0.0.1:{port}:4577")
    container = output("docker", "run", "--detach", *placement, *published, *program, "--host", "0.0.0.0")
    with running(["docker", "logs", "--follow", container], stderr=subprocess.PIPE) as logs:
        logs.stderr.readline()
    yield f"http://127.0.0.1:{port}"
    output("docker", "rm", "--force", container)


def check_invocation(endpoint, invoke):
    client("s3", endpoint).upload_file(ROOT / "samples/messages.csv", "uploads", "messages.csv")
    (report,) = json.loads(invoke())["loads"]
    assert (report["status"], report["records"]["written"]) == ("loaded", 12)
    assert client("dynamodb", endpoint).scan(TableName="riffle")["Count"] == 12


def test_sam_local_invoke_loads_a_sample(sam, base_image, network, contained_endpoint, tmp_path):
    address = output(
        "docker", "container", "inspect", NAME, "--format", "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
    )
    variables = tmp_path / "env.json"
    variables.write_text(json.dumps({"Loader": VARIABLES | {"AWS_ENDPOINT_URL": f"http://{address}:4577"}}))
    arguments = ("--event", EVENT, "--env-vars", variables)
    docker = ("--docker-network", network, "--invoke-image", base_image, "--skip-pull-image")
    # SAM itself asks STS for an account, and does without one.
    no_aws = {"AWS_ENDPOINT_URL_STS": contained_endpoint, "AWS_MAX_ATTEMPTS": "1"}
    check_invocation(contained_endpoint, lambda: sam("local", "invoke", *arguments, *docker, **no_aws))


def test_the_runtime_emulator_loads_a_sample_on_loopback(sam):
    (emulator,) = Path(os.environ["RIFFLE_TOOLS"]).glob(
        "sam/lib/*/site-packages/samcli/local/rapid/aws-lambda-rie-x86_64"
    )
    port = free_port()
    addresses = [
        "--runtime-interface-emulator-address",
        f"127.0.0.1:{port}",
        "--runtime-api-address",
        f"127.0.0.1:{free_port()}",
    ]
    with (
        riffle_local("--no-trigger") as endpoint,
        running([emulator, *addresses, BOOTSTRAP], env=VARIABLES | environment(endpoint)),
    ):
        wait_for_port(port)
        url = f"http://127.0.0.1:{port}/2015-03-31/functions/function/invocations"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        check_invocation(endpoint, lambda: direct.open(url, EVENT.read_bytes()).read())
