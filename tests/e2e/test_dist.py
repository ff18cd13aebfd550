"""A release's folder deploys and loads a file by the README's commands, in a shell with no Rust."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from dist import gather
from loopback import client, environment
from stack import ROOT

TOOLS = Path(os.environ["RIFFLE_TOOLS"])
SYSTEM_PROGRAMS = ["sh", "sha256sum", "date", "mkdir"]


def test_the_readmes_commands_deploy_a_release_and_load_a_file(function, endpoint, tmp_path):
    folder, programs = tmp_path / "release", tmp_path / "bin"
    gather(folder, Path(os.environ["RIFFLE"]), function / "bootstrap")
    programs.mkdir()
    for name in SYSTEM_PROGRAMS:
        (programs / name).symlink_to(shutil.which(name))
    (programs / "sam").symlink_to(ROOT / "tools/offline-sam")
    (programs / "aws").symlink_to(TOOLS / "awscli/bin/aws")

    # The first line installs SAM and the AWS CLI, which make has done already.
    block = re.search(r"To deploy.*?```sh\n(.*?)```", (folder / "README.md").read_text(), re.DOTALL)[1]
    install, *commands = block.splitlines()
    assert "pip install" in install
    script = "\n".join(["sha256sum --check --quiet SHA256SUMS", *commands])
    variables = environment(endpoint) | {"PATH": str(programs)}
    ran = subprocess.run(["sh", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True, timeout=400)
    assert ran.returncode == 0, ran.stdout + ran.stderr

    outputs = client("cloudformation", endpoint).describe_stacks(StackName="riffle")["Stacks"][0]["Outputs"]
    (table,) = [output["OutputValue"] for output in outputs if output["OutputKey"] == "Table"]
    assert client("dynamodb", endpoint).scan(TableName=table)["Count"] == 12
