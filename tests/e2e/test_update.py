"""An update from the released template, in the middle of a load.

The old stack runs the current function, as building the released one would take longer than all of these tests.
So this covers the template's changes, and not a change of the ledger's format.
"""

import subprocess

from evaluated import evaluated
from loopback import client
from stack import ROOT, Stack, deployable, wait_for

RELEASED = "5eb658ecabf7c43c090748738c1cf3fe58a0a239"
ROWS = 800


def resources(endpoint):
    listed = client("cloudformation", endpoint).describe_stack_resources(StackName="updated")["StackResources"]
    return {it["LogicalResourceId"]: it["PhysicalResourceId"] for it in listed}


def declared(endpoint):
    template = client("cloudformation", endpoint).get_template(StackName="updated", TemplateStage="Processed")
    return evaluated(template["TemplateBody"])


def test_a_load_that_is_half_done_ends_right_and_nothing_is_replaced(sam, endpoint, function, tmp_path):
    released = subprocess.check_output(["git", "show", f"{RELEASED}:template.yaml"], cwd=ROOT, text=True)
    # With so short a timeout, the state machine has the load when the update comes.
    parameters = ["TimeoutSeconds=4", "RulesKey=rules.toml"]
    old = Stack(sam, endpoint, "updated", *parameters, template=deployable(released, function, tmp_path))
    table, before, properties = old.outputs["Table"], resources(endpoint), declared(endpoint)

    # The change set is made first, as SAM takes longer over that than the load does.
    prepare = ["deploy", "--stack-name", "updated", "--resolve-s3", "--capabilities", "CAPABILITY_IAM"]
    sam(*prepare, "--no-execute-changeset", "--parameter-overrides", *parameters, AWS_ENDPOINT_URL=endpoint)
    cloudformation = client("cloudformation", endpoint)
    change_sets = cloudformation.list_change_sets(StackName="updated")["Summaries"]
    (change_set,) = [it["ChangeSetId"] for it in change_sets if it["ExecutionStatus"] == "AVAILABLE"]

    old.s3.put_object(Bucket=old.outputs["WorkBucket"], Key="rules.toml", Body="[[rule]]\nmatch = '*'\nmax_wcu = 50\n")
    body = "pk,sk,v\n" + "".join(f"{row},a,v{row}\n" for row in range(ROWS))
    old.s3.put_object(Bucket=old.outputs["UploadBucket"], Key="slow.csv", Body=body)
    wait_for(lambda: len(old.items(table)) >= ROWS * 0.4)
    cloudformation.execute_change_set(ChangeSetName=change_set)
    cloudformation.get_waiter("stack_update_complete").wait(StackName="updated", WaiterConfig={"Delay": 1})
    assert len(old.items(table)) < ROWS, "the load was over before the update was"

    report = old.report("slow.csv")
    assert (report["status"], report["error"], report["records"]["written"]) == ("loaded", None, ROWS)
    assert {it["pk"]["S"]: it["v"]["S"] for it in old.items(table)} == {str(row): f"v{row}" for row in range(ROWS)}
    assert resources(endpoint) == before
    # AWS replaces a resource for some changes that the emulator makes in place, so these must have none at all.
    updated = declared(endpoint)
    for name in ["UploadBucket", "WorkBucket", "Table", "LoaderEventInvokeConfig", "AlarmTopic", "StateMachineRole"]:
        assert updated[name] == properties[name], name
    (stack,) = cloudformation.describe_stacks(StackName="updated")["Stacks"]
    assert {it["OutputKey"]: it["OutputValue"] for it in stack["Outputs"]} == old.outputs
    assert "ExistingWorkBucket" in [it["ParameterKey"] for it in stack["Parameters"]]
    retries = client("lambda", endpoint).get_function_event_invoke_config(
        FunctionName=old.outputs["Function"], Qualifier="$LATEST"
    )
    assert retries["DestinationConfig"]["OnFailure"]["Destination"].endswith(old.outputs["FailureQueue"].split("/")[-1])
