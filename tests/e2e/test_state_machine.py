"""Loads that the deployed state machine carries on."""

import gzip
import json
import random

import pytest
from loopback import client
from stack import Stack, wait_for

RULES = """
[[rule]]
match = "slow/*"
max_wcu = 50

[[rule]]
match = "wide/*"
memory = "512KiB"
fan_out = true
"""


@pytest.fixture(scope="module")
def stack(sam, endpoint):
    # Of four seconds, the function keeps two for saving its place.
    parameters = ["TimeoutSeconds=4", "MaxWorkers=4", "MaxConcurrency=10", "RulesKey=rules.toml"]
    stack = Stack(sam, endpoint, "machine", *parameters)
    stack.s3.put_object(Bucket=stack.outputs["WorkBucket"], Key="rules.toml", Body=RULES)
    return stack


def load_and_check(stack, endpoint, name, records):
    """Gives the report, and the history of the load's execution."""
    choose = random.Random(records)
    rows = [(f"{name}{key % 40}", str(key), str(row)) for row in range(records) for key in [choose.randrange(records)]]
    text = "pk,sk,v\n,no key,\n" + "".join(",".join(row) + "\n" for row in rows)
    report = stack.load(f"{name}/a.csv.gz", gzip.compress(text.encode()))

    expected = {(pk, sk): value for pk, sk, value in rows}
    items = (it for it in stack.items(stack.outputs["Table"]) if it["pk"]["S"].startswith(name))
    assert (report["status"], report["error"]) == ("loaded_with_rejects", None)
    assert {(it["pk"]["S"], it["sk"]["S"]): it["v"]["S"] for it in items} == expected
    counts = {"read": records + 1, "written": len(expected), "superseded": records - len(expected), "rejected": 1}
    assert report["records"] == counts | {"skipped": 0, "pending": 0}

    states = client("stepfunctions", endpoint)
    executions = states.list_executions(stateMachineArn=stack.outputs["StateMachine"])["executions"]
    (arn,) = [it["executionArn"] for it in executions if it["name"].startswith(report["id"])]
    wait_for(lambda: states.describe_execution(executionArn=arn)["status"] != "RUNNING")
    assert states.describe_execution(executionArn=arn)["status"] == "SUCCEEDED"
    assert "Contents" not in stack.s3.list_objects_v2(Bucket=stack.outputs["WorkBucket"], Prefix="staged/")
    return report, states.get_execution_history(executionArn=arn, maxResults=1000)["events"]


def test_a_load_goes_on_past_the_16_invocations_at_which_lambda_cuts_a_loop(stack, endpoint):
    report, history = load_and_check(stack, endpoint, "slow", 3600)
    assert report["attempts"] > 16
    assert sum(event["type"] == "TaskSucceeded" for event in history) >= 16


def test_a_load_fans_out_to_workers(stack, endpoint):
    report, _ = load_and_check(stack, endpoint, "wide", 4000)
    # The event, the step that gave the shares out, and the one that took them back.
    assert report["workers"] >= 4 and report["attempts"] == 3


def test_a_small_file_needs_no_execution_and_the_sweep_may_read_the_ledger(stack, endpoint):
    report = stack.load("wide/small.csv", "pk,sk\na,b\n")
    executions = client("stepfunctions", endpoint).list_executions(stateMachineArn=stack.outputs["StateMachine"])
    assert report["status"] == "loaded" and report["id"] not in str(executions)
    swept = client("lambda", endpoint).invoke(FunctionName=stack.outputs["Function"], Payload=b'{"riffle": "sweep"}')
    assert json.load(swept["Payload"]) == {"loads": []}


def test_no_lifecycle_rule_reaches_the_values(stack, endpoint):
    template = client("cloudformation", endpoint).get_template(StackName="machine", TemplateStage="Processed")
    resources = template["TemplateBody"]["Resources"]
    rules = resources["WorkBucket"]["Properties"]["LifecycleConfiguration"]["Rules"]
    assert [(rule["Prefix"], "TagFilters" in rule) for rule in rules] == [("staged/", False), ("loads/", True)]
