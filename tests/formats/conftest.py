"""Runs the command against `riffle local`, on files that other programs wrote."""

import itertools
import json
import os
import subprocess

import pytest
from loopback import client, environment, riffle_local


class Riffle:
    def __init__(self, endpoint):
        self.environment = environment(endpoint)
        self.dynamodb, self.s3 = client("dynamodb", endpoint), client("s3", endpoint)
        self.numbers = itertools.count()

    def table(self, key="id:S", name=None, ttl=None, index=None):
        name = name or f"table-{next(self.numbers)}"
        if name in self.dynamodb.list_tables(Limit=100)["TableNames"]:
            self.dynamodb.delete_table(TableName=name)
        keys = [part.split(":") for part in key.split(",")]
        index_keys = [(index, "S")] if index else []
        schema = [{"AttributeName": index, "KeyType": "HASH"}]
        indexes = [{"IndexName": index, "KeySchema": schema, "Projection": {"ProjectionType": "ALL"}}]
        self.dynamodb.create_table(
            TableName=name,
            BillingMode="PAY_PER_REQUEST",
            AttributeDefinitions=[{"AttributeName": key, "AttributeType": kind} for key, kind in keys + index_keys],
            KeySchema=[
                {"AttributeName": key, "KeyType": role} for (key, _), role in zip(keys, ["HASH", "RANGE"], strict=False)
            ],
            **({"GlobalSecondaryIndexes": indexes} if index else {}),
        )
        if ttl:
            self.dynamodb.update_time_to_live(
                TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": ttl}
            )
        return name

    def run(self, *arguments):
        """Runs a command with --json. Gives its reports."""
        command = [os.environ["RIFFLE"], *map(str, arguments), "--json"]
        printed = subprocess.run(command, env=self.environment, stdout=subprocess.PIPE).stdout
        return [json.loads(line) for line in printed.splitlines()]

    def items(self, table):
        return [
            item for page in self.dynamodb.get_paginator("scan").paginate(TableName=table) for item in page["Items"]
        ]

    def load(self, source, *flags, key="id:S", stdin=None):
        """Loads into a new table. Gives the report, and the items by their first key."""
        table = self.table(key)
        command = [os.environ["RIFFLE"], "load", str(source), "--table", table, "--json", *map(str, flags)]
        ran = subprocess.run(command, env=self.environment, input=stdin, capture_output=True)
        assert (ran.returncode in (0, 1, 3), ran.stderr) == (True, b"")
        first = key.split(":")[0]
        return json.loads(ran.stdout), {next(iter(it.pop(first).values())): it for it in self.items(table)}


@pytest.fixture(scope="module")
def riffle():
    with riffle_local("--no-trigger") as endpoint:
        yield Riffle(endpoint)
