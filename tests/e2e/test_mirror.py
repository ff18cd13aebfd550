"""Nightly snapshots through a deployed stack, under the template's role."""

import json
import random

from stack import Stack, riffle

RULES = """
[[rule]]
match = "nights/*"
delete_missing = true
allow_deletes = true
scope = "begins_with(pk, 'product#')"
offload = ["photo=1KB"]
"""


def night(products, dear=()):
    def record(number):
        photos = [random.Random(number).randbytes(1000).hex(), 2 if number in dear else 1]
        return {"pk": f"product#{number}", "sk": "item", "price": 2 if number in dear else 1, "photo": photos}

    return "".join(json.dumps(record(number)) + "\n" for number in products)


def deploy(sam, endpoint, name, *parameters):
    stack = Stack(sam, endpoint, name, "RulesKey=rules.toml", "AllowDeletes=true", *parameters)
    stack.s3.put_object(Bucket=stack.outputs["WorkBucket"], Key="rules.toml", Body=RULES)
    return stack


def test_two_nights_are_mirrored_and_the_second_is_undone(sam, endpoint):
    stack = deploy(sam, endpoint, "mirror", "AllowReads=true")

    def items():
        return sorted(stack.items(stack.outputs["Table"]), key=lambda item: item["pk"]["S"])

    assert stack.load("users.csv", "pk,sk\nuser#1,profile\n")["status"] == "loaded"
    assert stack.load("nights/1.jsonl", night(range(40)))["changes"]["added"] == 40
    monday = items()

    tuesday = stack.load("nights/2.jsonl", night(range(3, 42), dear=(7, 8)))
    assert (tuesday["status"], tuesday["warnings"]) == ("loaded", [])
    assert tuesday["changes"] == {"added": 2, "changed": 2, "unchanged": 35, "missing": 3}
    assert (tuesday["items"]["written"], tuesday["items"]["deleted"], len(items())) == (4, 3, 40)
    source = ["--stack", "mirror", "--scope", "begins_with(pk, 'product#')"]
    assert riffle(endpoint, "diff", tuesday["source"], *source).returncode == 0
    assert tuesday["undo_until"] in riffle(endpoint, "status", "--stack", "mirror").stdout

    undone = riffle(endpoint, "undo", tuesday["id"], "--stack", "mirror", "--allow-deletes")
    assert (undone.returncode, items()) == (0, monday), undone.stdout
    assert riffle(endpoint, "diff", tuesday["source"], *source).returncode == 4

    cut = stack.load("nights/3.jsonl", night(range(20)))
    assert (cut["code"], items()) == ("brake_tripped", monday)
    resumed = riffle(endpoint, "resume", cut["id"], "--stack", "mirror", "--max-deletes", "20")
    assert (resumed.returncode, len(items())) == (0, 21), resumed.stdout


def test_the_role_reads_the_table_only_if_the_template_says_so(sam, endpoint):
    stack = deploy(sam, endpoint, "no-reads")
    report = stack.load("nights/1.jsonl", night(range(3)))
    assert (report["code"], stack.items(stack.outputs["Table"])) == ("access_denied", [])
    assert "AllowReads=true" in report["error"]
