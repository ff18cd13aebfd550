"""The check that an adopter runs on AWS, against the emulator."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from dist import FUNCTION_ZIP, template_for, write_function
from loopback import REGION, client, environment
from stack import ROOT


@pytest.fixture(scope="module")
def release(function, tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    (folder / "template.yaml").write_text(template_for((ROOT / "template.yaml").read_text(), "x86_64"))
    (folder / "riffle").symlink_to(os.environ["RIFFLE"])
    if function.is_dir():
        write_function((function / "bootstrap").read_bytes(), folder / FUNCTION_ZIP)
    else:
        shutil.copy(function, folder / FUNCTION_ZIP)
    return folder


def start(endpoint, release, *arguments, account=None):
    account = account or client("sts", endpoint).get_caller_identity()["Account"]
    command = [sys.executable, ROOT / "tools/check_aws.py", release, *arguments]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(
        [*command, "--account", account, "--region", REGION], env=environment(endpoint), text=True, **pipes
    )


def remains(endpoint):
    """The names of all that the check has made and not removed."""
    stacks = client("cloudformation", endpoint).describe_stacks()["Stacks"]
    names = [stack["StackName"] for stack in stacks if stack["StackStatus"] != "DELETE_COMPLETE"]
    names += [bucket["Name"] for bucket in client("s3", endpoint).list_buckets()["Buckets"]]
    names += client("dynamodb", endpoint).list_tables()["TableNames"]
    return [name for name in names if "riffle-check-" in name]


def test_it_says_the_cost_passes_and_leaves_nothing(endpoint, release, monkeypatch):
    monkeypatch.setenv("RIFFLE_TABLE", "not-the-checks")
    monkeypatch.setenv("RIFFLE_WORK_BUCKET", "not-the-checks")
    check = start(endpoint, release)
    printed, _ = check.communicate("y\n")
    assert (check.returncode, printed.count("passed: "), remains(endpoint)) == (0, 5, []), printed
    assert printed.index("$0.10") < printed.index("Go on?")


def test_ctrl_c_leaves_nothing(endpoint, release):
    check = start(endpoint, release, "--yes")
    assert any(line.startswith("passed: ") for line in check.stdout)
    # The stack, three buckets and the table.
    assert len(remains(endpoint)) == 5
    check.send_signal(signal.SIGINT)
    assert any(line.startswith("Removing") for line in check.stdout)
    check.send_signal(signal.SIGINT)
    assert (check.wait(), remains(endpoint)) == (1, []), check.stdout.read()


def test_a_stack_that_fails_leaves_nothing(endpoint, release, tmp_path):
    broken = "  Broken:\n    Type: Custom::Broken\n    DependsOn: UploadBucket\n    Properties: {ServiceToken: none}\n"
    template = (release / "template.yaml").read_text().replace("\nOutputs:\n", f"\n{broken}\nOutputs:\n")
    (tmp_path / "template.yaml").write_text(template)
    (tmp_path / FUNCTION_ZIP).symlink_to(release / FUNCTION_ZIP)
    check = start(endpoint, tmp_path, "--yes")
    printed, _ = check.communicate()
    assert (check.returncode, "was not created: Broken" in printed, remains(endpoint)) == (1, True, []), printed


@pytest.mark.parametrize(
    ("arguments", "account", "answer", "reason"),
    [
        (["--yes"], "111122223333", "", "not 111122223333"),
        ([], None, "n\n", "nothing was created"),
        (["ExistingTable=orders", "--yes"], None, "", "only these can be set"),
    ],
)
def test_it_refuses(endpoint, release, arguments, account, answer, reason):
    check = start(endpoint, release, *arguments, account=account)
    printed, _ = check.communicate(answer)
    assert check.returncode != 0 and reason in printed and "Removing" not in printed
