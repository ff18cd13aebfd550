"""A stack that exists only for one check, and is removed with all that it would otherwise leave behind."""

from __future__ import annotations

import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from botocore.exceptions import ClientError
from dist import FUNCTION_ZIP

BUCKET, TABLE = "AWS::S3::Bucket", "AWS::DynamoDB::Table"
# Lambda can take most of an hour to release a VPC's network interfaces.
STACK_SECONDS = 3600
STOP_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
Found = TypeVar("Found")


class CheckFailed(Exception):
    pass


def wait_for(what: str, find: Callable[[], Found | None], seconds: int = 600) -> Found:
    deadline = time.monotonic() + seconds
    while not (found := find()):
        if time.monotonic() > deadline:
            raise CheckFailed(f"waited {seconds} seconds for {what}")
        time.sleep(1)
    return found


@contextmanager
def ignoring(code: str) -> Iterator[None]:
    try:
        yield
    except ClientError as error:
        if error.response["Error"]["Code"] != code:
            raise


class ThrowawayStack:
    """Its name must be new, as it removes the stack and the bucket of that name."""

    def __init__(self, session: Any, name: str) -> None:
        self.session = session
        self.name = name
        self.code_bucket = f"{name}-code"
        self.cloudformation = session.client("cloudformation")
        self.s3 = session.client("s3")
        self.dynamodb = session.client("dynamodb")
        self.outputs: dict[str, str] = {}

    def create(self, release: Path, parameters: dict[str, str]) -> None:
        region = self.session.region_name
        place = {} if region == "us-east-1" else {"CreateBucketConfiguration": {"LocationConstraint": region}}
        self.s3.create_bucket(Bucket=self.code_bucket, **place)
        self.s3.upload_file(str(release / FUNCTION_ZIP), self.code_bucket, FUNCTION_ZIP)
        template = (release / "template.yaml").read_text("utf-8")
        template = template.replace(f"CodeUri: {FUNCTION_ZIP}", f"CodeUri: s3://{self.code_bucket}/{FUNCTION_ZIP}")
        self.s3.put_object(Bucket=self.code_bucket, Key="template.yaml", Body=template.encode())
        self.cloudformation.create_stack(
            StackName=self.name,
            TemplateURL=f"{self.s3.meta.endpoint_url}/{self.code_bucket}/template.yaml",
            Parameters=[{"ParameterKey": key, "ParameterValue": value} for key, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
            # So that a failed stack still lists what it made.
            DisableRollback=True,
        )
        stack = self.settled(self.name)
        if stack["StackStatus"] != "CREATE_COMPLETE":
            raise CheckFailed(f"the stack was not created: {self.reasons(self.name)}")
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in stack["Outputs"]}

    def settled(self, stack_id: str) -> dict[str, Any]:
        def find() -> dict[str, Any] | None:
            (stack,) = self.cloudformation.describe_stacks(StackName=stack_id)["Stacks"]
            return None if stack["StackStatus"].endswith("_IN_PROGRESS") else stack

        return wait_for(f"stack {self.name}", find, STACK_SECONDS)

    def reasons(self, stack_id: str) -> str:
        events = self.cloudformation.describe_stack_events(StackName=stack_id)["StackEvents"]
        failed = (event for event in reversed(events) if event["ResourceStatus"].endswith("_FAILED"))
        return "; ".join(f"{event['LogicalResourceId']}: {event.get('ResourceStatusReason')}" for event in failed)

    def remove(self) -> list[str]:
        """Removes all that it can, whatever signal comes, and gives what is left."""
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        # A closed terminal must not stop it either.
        with suppress(OSError):
            print("Removing everything. This takes some minutes.", flush=True)
        left = []
        retained = [(BUCKET, self.code_bucket)]
        try:
            self.remove_stack(retained)
        except Exception as error:
            left.append(f"stack {self.name}, and perhaps buckets and a table that start with its name: {error}")
        for kind, name in retained:
            try:
                (self.remove_bucket if kind == BUCKET else self.remove_table)(name)
            except Exception as error:
                left.append(f"{kind} {name}: {error}")
        return left

    def remove_stack(self, retained: list[tuple[str, str]]) -> None:
        """Adds to the list the buckets and the table, which outlive the stack."""
        try:
            # One that is still being created could make a bucket after it was listed.
            stack_id = self.settled(self.name)["StackId"]
        except ClientError as error:
            if "does not exist" in str(error):
                return
            raise
        for resource in self.cloudformation.describe_stack_resources(StackName=stack_id)["StackResources"]:
            if resource["ResourceType"] in (BUCKET, TABLE) and resource.get("PhysicalResourceId"):
                retained.append((resource["ResourceType"], resource["PhysicalResourceId"]))
        self.cloudformation.delete_stack(StackName=stack_id)
        if self.settled(stack_id)["StackStatus"] != "DELETE_COMPLETE":
            raise CheckFailed(self.reasons(stack_id))

    def remove_bucket(self, name: str) -> None:
        def try_to_remove() -> bool:
            for page in self.s3.get_paginator("list_object_versions").paginate(Bucket=name):
                versions = page.get("Versions", []) + page.get("DeleteMarkers", [])
                if objects := [{"Key": it["Key"], "VersionId": it["VersionId"]} for it in versions]:
                    self.s3.delete_objects(Bucket=name, Delete={"Objects": objects})
            # An invocation that outlasts the stack may have written again.
            with ignoring("BucketNotEmpty"):
                self.s3.delete_bucket(Bucket=name)
                return True
            return False

        with ignoring("NoSuchBucket"):
            wait_for("the bucket to be empty", try_to_remove, 120)

    def remove_table(self, name: str) -> None:
        with ignoring("ResourceNotFoundException"):
            self.dynamodb.delete_table(TableName=name)
