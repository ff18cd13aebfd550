"""`make check-deploy`: runs checkov on the template, and deploys the Terraform and CDK examples to an emulator.

It builds nothing. The function is a stand-in, which is deployed and never run.
"""

from __future__ import annotations

import base64
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dist import FUNCTION_ZIP, template_for, write_function
from emulator import ministack
from loopback import REGION, client, environment

ROOT = Path(__file__).parents[1]
TOOLS = Path(os.environ["RIFFLE_TOOLS"])


def run_quietly(command: list[str], folder: Path, settings: dict[str, str]) -> None:
    result = subprocess.run(command, cwd=folder, env=settings, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{result.stdout}{result.stderr}\nfailed: {' '.join(command)}")


def make_release(folder: Path, program: bytes) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "template.yaml").write_text(template_for((ROOT / "template.yaml").read_text(), "x86_64"))
    write_function(program, folder / FUNCTION_ZIP)


def check_stack(endpoint: str, name: str, release: Path) -> None:
    """The stack must run the release's function, and have heeded DenyPlainHttp."""
    (stack,) = client("cloudformation", endpoint).describe_stacks(StackName=name)["Stacks"]
    outputs = {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}
    function = client("lambda", endpoint).get_function_configuration(FunctionName=outputs["Function"])
    if base64.b64decode(function["CodeSha256"]) != hashlib.sha256((release / FUNCTION_ZIP).read_bytes()).digest():
        sys.exit(f"stack {name} does not run the release's function")
    if "aws:SecureTransport" not in client("s3", endpoint).get_bucket_policy(Bucket=outputs["WorkBucket"])["Policy"]:
        sys.exit(f"stack {name} did not get its parameters")


def check_template(endpoint: str) -> None:
    flags = ["--framework", "cloudformation", "--skip-download", "--quiet", "--compact"]
    command = [str(TOOLS / "checkov/bin/checkov"), "--file", str(ROOT / "template.yaml"), *flags]
    subprocess.run(command, env=environment(endpoint) | {"CKV_SKIP_PACKAGE_UPDATE_CHECK": "true"}, check=True)


def check_terraform(endpoint: str, scratch: Path) -> None:
    folder, release = scratch / "terraform", scratch / "terraform-release"
    folder.mkdir()
    shutil.copy(ROOT / "deploy/terraform/main.tf", folder)
    client("s3", endpoint).create_bucket(Bucket="terraform-code")
    variables = {"release": str(release), "code_bucket": "terraform-code", "name": "by-terraform"}
    (folder / "terraform.tfvars.json").write_text(json.dumps(variables | {"parameters": {"DenyPlainHttp": "true"}}))
    settings = environment(endpoint) | {"CHECKPOINT_DISABLE": "1", "TF_CLI_CONFIG_FILE": os.devnull, "TF_INPUT": "0"}

    def tofu(*arguments: str) -> None:
        run_quietly([str(TOOLS / "tofu/bin/tofu"), *arguments, "-no-color"], folder, settings)

    tofu("fmt", "-check", "-diff")
    # The provider is packaged under Terraform's name for it, and OpenTofu looks under its own.
    (providers,) = (TOOLS / "tofu/plugins").iterdir()
    shutil.copytree(providers, scratch / "plugins/registry.opentofu.org", copy_function=os.symlink)
    tofu("init", f"-plugin-dir={scratch / 'plugins'}")
    for program in [b"the first release", b"the next release"]:
        make_release(release, program)
        tofu("apply", "-auto-approve")
        check_stack(endpoint, "by-terraform", release)
    tofu("plan", "-detailed-exitcode")
    print("Terraform creates and updates a stack, and then plans no change.")


def check_cdk(endpoint: str, scratch: Path) -> None:
    """CDK's own command is an npm package, so this publishes the asset and creates the stack in its place."""
    release, assembly = scratch / "cdk-release", scratch / "cdk.out"
    make_release(release, b"a release")
    settings = {"CDK_OUTDIR": str(assembly), "CDK_CONTEXT_JSON": json.dumps({"release": str(release)})}
    settings |= {"CDK_DISABLE_CLI_TELEMETRY": "true", "JSII_SILENCE_WARNING_DEPRECATED_NODE_VERSION": "1"}
    app = [str(TOOLS / "cdk/bin/python"), str(ROOT / "deploy/cdk/app.py")]
    run_quietly(app, scratch, environment(endpoint) | settings)

    s3, cloudformation = client("s3", endpoint), client("cloudformation", endpoint)
    bucket = f"cdk-hnb659fds-assets-{client('sts', endpoint).get_caller_identity()['Account']}-{REGION}"
    s3.create_bucket(Bucket=bucket)
    client("ssm", endpoint).put_parameter(Name="/cdk-bootstrap/hnb659fds/version", Type="String", Value="30")
    keys = {}
    for asset in json.loads((assembly / "riffle.assets.json").read_text())["files"].values():
        (destination,) = asset["destinations"].values()
        keys[asset["source"]["path"]] = destination["objectKey"]
        s3.upload_file(str(assembly / asset["source"]["path"]), bucket, destination["objectKey"])
    cloudformation.create_stack(
        StackName="by-cdk",
        TemplateURL=f"{endpoint}/{bucket}/{keys['riffle.template.json']}",
        Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
    )
    cloudformation.get_waiter("stack_create_complete").wait(StackName="by-cdk", WaiterConfig={"Delay": 1})
    check_stack(endpoint, "by-cdk", release)
    print("CDK's template creates a stack.")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, ministack(Path(folder)) as endpoint:
        check_template(endpoint)
        check_cdk(endpoint, Path(folder))
        check_terraform(endpoint, Path(folder))


if __name__ == "__main__":
    main()
