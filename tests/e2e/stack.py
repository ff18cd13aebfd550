"""A stack that `sam deploy` has made, and the resources around it."""

import json
import os
import subprocess
import time
from pathlib import Path

from dist import BUILD_SETTINGS
from loopback import client, environment

ROOT = Path(__file__).parents[2]
# Each route spells it in its own way.
KEY = "in/a b+é%20.csv"


def deployable(text, function, folder):
    """Writes that template into the folder, pointed at a built function, and gives its path."""
    assert "CodeUri: .\n" in text
    path = folder / "template.yaml"
    path.write_text(text.replace(BUILD_SETTINGS, "").replace("CodeUri: .\n", f"CodeUri: {function}\n"))
    return path


def create_table(endpoint, name):
    """Gives its ARN."""
    return client("dynamodb", endpoint).create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[{"AttributeName": "id", "KeyType": "HASH"}],
        AttributeDefinitions=[{"AttributeName": "id", "AttributeType": "S"}],
    )["TableDescription"]["TableArn"]


def wait_for(find):
    deadline = time.monotonic() + 400
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


class Stack:
    def __init__(self, sam, endpoint, name, *parameters, template=None):
        overrides = ["--parameter-overrides", *parameters] if parameters else []
        sam(
            "deploy",
            "--stack-name",
            name,
            "--resolve-s3",
            "--capabilities",
            "CAPABILITY_IAM",
            *(["--template-file", template] if template else []),
            *overrides,
            AWS_ENDPOINT_URL=endpoint,
        )
        self.s3, self.dynamodb = client("s3", endpoint), client("dynamodb", endpoint)
        outputs = client("cloudformation", endpoint).describe_stacks(StackName=name)["Stacks"][0]["Outputs"]
        self.outputs = {output["OutputKey"]: output["OutputValue"] for output in outputs}

    def load(self, key, body):
        """Uploads a file, and waits for its last report."""
        self.s3.put_object(Bucket=self.outputs["UploadBucket"], Key=key, Body=body)
        return self.report(key)

    def report(self, key):
        """Waits for the last report of that upload."""
        uploads, work = self.outputs["UploadBucket"], self.outputs["WorkBucket"]

        def find_report():
            keys = [it["Key"] for it in self.s3.list_objects_v2(Bucket=work, Prefix="loads/").get("Contents", [])]
            bodies = (self.s3.get_object(Bucket=work, Key=it)["Body"] for it in keys if it.endswith("/report.json"))
            ended = (it for it in map(json.load, bodies) if it["status"] != "running")
            return next((it for it in ended if it["source"] == f"s3://{uploads}/{key}"), None)

        return wait_for(find_report)

    def items(self, table):
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=table)
        return [item for page in pages for item in page["Items"]]


class Queue:
    def __init__(self, endpoint, name):
        self.sqs = client("sqs", endpoint)
        self.url = self.sqs.create_queue(QueueName=name, Attributes={"VisibilityTimeout": "1800"})["QueueUrl"]
        self.arn = self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]["QueueArn"]
        senders = {"Service": ["s3.amazonaws.com", "sns.amazonaws.com", "events.amazonaws.com"]}
        grant = {"Effect": "Allow", "Principal": senders, "Action": "sqs:SendMessage", "Resource": self.arn}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [grant]})
        self.sqs.set_queue_attributes(QueueUrl=self.url, Attributes={"Policy": policy})

    def wait_for(self, text):
        def receive():
            messages = self.sqs.receive_message(QueueUrl=self.url).get("Messages", [])
            return [json.loads(it["Body"]) for it in messages if text in it["Body"]]

        return wait_for(receive)[0]


def riffle(endpoint, *arguments):
    return subprocess.run([os.environ["RIFFLE"], *arguments], env=environment(endpoint), capture_output=True, text=True)


def create_bucket(endpoint, name, **notifications):
    client("s3", endpoint).create_bucket(Bucket=name)
    client("s3", endpoint).put_bucket_notification_configuration(Bucket=name, NotificationConfiguration=notifications)
