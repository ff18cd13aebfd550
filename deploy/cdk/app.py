"""Deploys Riffle's own template with CDK: `cdk deploy --context release=FOLDER`."""

from __future__ import annotations

from pathlib import Path

from aws_cdk import App, Stack
from aws_cdk.aws_s3_assets import Asset
from aws_cdk.cloudformation_include import CfnInclude
from constructs import Construct

# Any of the template's parameters, as plain text.
PARAMETERS = {"DenyPlainHttp": "true", "PointInTimeRecovery": "true"}


class RiffleStack(Stack):
    """A stack of its own, as the template names its state machine after the stack."""

    def __init__(self, scope: Construct, name: str, release: Path, parameters: dict[str, str]) -> None:
        super().__init__(scope, name)
        code = Asset(self, "Code", path=str(release / "function.zip"))
        self.included = CfnInclude(self, "Template", template_file=str(release / "template.yaml"))
        location = {"Bucket": code.s3_bucket_name, "Key": code.s3_object_key}
        self.included.get_resource("Loader").add_property_override("CodeUri", location)
        # They stay parameters of the stack, where the template's rules and riffle doctor look for them.
        for parameter, value in parameters.items():
            self.included.get_parameter(parameter).default = value


if __name__ == "__main__":
    app = App()
    RiffleStack(app, "riffle", Path(app.node.get_context("release")), PARAMETERS)
    app.synth()
