"""What `riffle load` stores under each policy comes back whole through all three readers."""

import base64
import json
import os
import random
import subprocess
from pathlib import Path

import pytest
from loopback import client, environment, riffle_local
from riffle_reader import Reader, is_part

MEMBER_BYTES = 1000


def values(size, compressible):
    """A value of about `size` bytes of each type that can be large, in DynamoDB JSON."""
    generator = random.Random(size)

    def data(length):
        return b"ab" * (length // 2) if compressible else generator.randbytes(length)

    def text(length):
        return "é" + data(length // 2).hex()

    def binary(prefix, length):
        return base64.b64encode(prefix.encode() + data(length)).decode()

    members = [str(number) for number in range(size // MEMBER_BYTES)]
    # Distinct numbers compress too little for more of them to stay in the item.
    numbers = min(size, 1_000_000) // 20
    return {
        "S": text(size),
        "B": binary("", size),
        "L": [{"S": text(MEMBER_BYTES)} if int(it) % 2 else {"B": binary(it, MEMBER_BYTES)} for it in members],
        "M": {it: {"L": [{"N": f"{it}.5"}, {"S": text(MEMBER_BYTES)}]} for it in members},
        "SS": [it + text(MEMBER_BYTES) for it in members],
        "BS": [binary(it, MEMBER_BYTES) for it in members],
        "NS": [f"{'1234567890' * 3}.{number}1" for number in range(numbers)],
    }


def by_key(items):
    """Sets in small values may come back in any order."""

    def comparable(value):
        return {kind: sorted(it) if kind in ("SS", "NS", "BS") else it for kind, it in value.items()}

    return {item["pk"]["S"]: {name: comparable(value) for name, value in item.items()} for item in items}


def round_trip(policy, attributes):
    """Loads an item for each entry of `attributes`, checks every reader, and returns the report's item counts."""
    items = [{"pk": {"S": key}, "sk": {"S": "a"}} | own for key, own in attributes.items()]
    with riffle_local() as endpoint:

        def run(*command, stdin=None):
            done = subprocess.run(command, input=stdin, env=environment(endpoint), stdout=subprocess.PIPE, check=True)
            return [json.loads(line) for line in done.stdout.splitlines()]

        table = ("--table", "riffle", "--work-bucket", "work")
        lines = "\n".join(json.dumps({"Item": item}, ensure_ascii=False) for item in items).encode()
        (report,) = run(os.environ["RIFFLE"], "load", "-", *table, "--oversize", policy, "--json", stdin=lines)

        dynamodb = client("dynamodb", endpoint)
        reader = Reader(dynamodb, client("s3", endpoint), "riffle", ["pk", "sk"], ["work"])
        pages = dynamodb.get_paginator("scan").paginate(TableName="riffle")
        in_python = [{"Item": reader.restore(it)} for page in pages for it in page["Items"] if not is_part(it)]
        read = {
            "Python": json.loads(json.dumps(in_python, default=lambda data: base64.b64encode(data).decode())),
            "Rust": run(os.environ["RIFFLE"], "export", *table, "--output", "dynamodb-json"),
            "Node": run("node", Path(__file__).with_name("restore-table.mjs"), "riffle"),
        }
    # A diff of such values would never finish.
    expected = by_key(items)
    assert [name for name, lines in read.items() if by_key(line["Item"] for line in lines) != expected] == []
    return report["items"]


@pytest.mark.parametrize(
    ("policy", "compressible", "counter"),
    [
        ("compress", True, "compressed"),
        ("auto", False, "offloaded"),
        ("offload", True, "offloaded"),
        ("split", False, "split"),
    ],
)
def test_large_values(policy, compressible, counter):
    sizes = (1000, 1_000_000, 20_000_000)
    attributes = {
        f"{kind} {size}": {"v": {kind: it}} for size in sizes for kind, it in values(size, compressible).items()
    }
    counts = round_trip(policy, attributes)
    # Under auto, the two large number sets need only compressing.
    assert counts[counter] == (12 if policy == "auto" else 14)


@pytest.mark.parametrize(
    ("policy", "counter"),
    [("compress", "compressed"), ("auto", "compressed"), ("offload", "offloaded"), ("split", "split")],
)
def test_50_000_small_attributes(policy, counter):
    attributes = {f"field{number}": {"N": str(number)} for number in range(50_000)}
    assert round_trip(policy, {"wide": attributes})[counter] == 1
