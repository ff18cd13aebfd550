"""Clients and programs for one `riffle local`, and DynamoDB JSON."""

import base64
import hashlib
import json
import os
import subprocess
from pathlib import Path

import boto3
from loopback import REGION, client, environment

TESTS = Path(__file__).parent


def noise(seed, length):
    return hashlib.shake_128(seed.encode()).digest(length)


def to_json(typed):
    return json.dumps(typed, default=lambda data: base64.b64encode(data).decode())


def from_json(text):
    def with_bytes(value):
        if isinstance(value.get("B"), str):
            return {"B": base64.b64decode(value["B"])}
        return {"BS": list(map(base64.b64decode, value["BS"]))} if "BS" in value else value

    return json.loads(text, object_hook=with_bytes)


class Server:
    def __init__(self, endpoint):
        self.environment = environment(endpoint)
        self.dynamodb = client("dynamodb", endpoint)
        self.s3 = client("s3", endpoint)
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
        self.resource = boto3.resource("dynamodb", endpoint_url=endpoint, region_name=REGION, **keys)

    def run(self, *command, stdin=None, cwd=None):
        options = {"env": self.environment, "cwd": cwd, "encoding": "utf-8"}
        return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, check=True, **options).stdout

    def riffle(self, command, table, *arguments, stdin=None):
        return self.run(
            os.environ["RIFFLE"], command, "--table", table, "--work-bucket", "work", *arguments, stdin=stdin
        )

    def load(self, table, items, *arguments):
        self.riffle("load", table, "-", *arguments, stdin="\n".join(to_json({"Item": item}) for item in items))

    def create_table(self, name, keys=None, attributes=None, **indexes):
        """`keys` and `attributes` give the types of the table's keys and of its indexes' keys."""
        keys = keys or {"pk": "S", "sk": "S"}
        types = keys | (attributes or {})
        self.dynamodb.create_table(
            TableName=name,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": it, "AttributeType": kind} for it, kind in types.items()],
            KeySchema=key_schema(keys),
            **indexes,
        )
        self.dynamodb.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 0.05})

    def scan(self, table):
        pages = self.dynamodb.get_paginator("scan").paginate(TableName=table)
        return [item for page in pages for item in page["Items"]]

    def read_in_rust(self, table):
        return items_of(self.riffle("export", table, "--output", "dynamodb-json"))

    def read_in_node(self, table):
        return items_of(self.run("node", TESTS / "restore-table.mjs", table))

    def objects(self, prefix):
        """The addresses of the work bucket's objects."""
        pages = self.s3.get_paginator("list_objects_v2").paginate(Bucket="work", Prefix=prefix)
        return {f"s3://work/{it['Key']}" for page in pages for it in page.get("Contents", [])}


def key_schema(names):
    return [{"AttributeName": name, "KeyType": role} for name, role in zip(names, ["HASH", "RANGE"], strict=False)]


def items_of(lines):
    return [from_json(line)["Item"] for line in lines.split("\n") if line]


def addresses(items):
    """The objects that these items point to."""
    maps = [value["M"] for item in items for value in item.values() if "M" in value]
    return {it["s3"]["S"] for it in maps if "_riffle" in it and "s3" in it}
