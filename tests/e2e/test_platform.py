"""The parameters that a platform team sets. What the emulator drops is checked in the template."""

import json
import random
import subprocess
from pathlib import Path

import pytest
from dist import MACHINE_FIELD, write_function
from evaluated import evaluated
from loopback import client
from stack import ROOT, Queue, Stack, create_bucket, deployable, riffle


def grants(endpoint, function):
    iam = client("iam", endpoint)
    role = {"RoleName": function["Role"].split("/")[-1]}
    policies = (iam.get_role_policy(**role, PolicyName=it) for it in iam.list_role_policies(**role)["PolicyNames"])
    return [grant for policy in policies for grant in policy["PolicyDocument"]["Statement"]]


def declared_grants(template, **parameters):
    (policy,) = evaluated(template, **parameters)["LoaderRole"]["Policies"]
    return policy["PolicyDocument"]["Statement"]


@pytest.fixture(scope="module")
def given(endpoint):
    """The parameters that name what the team has already."""
    ec2, kms = client("ec2", endpoint), client("kms", endpoint)
    vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
    everything = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}]}
    boundary = client("iam", endpoint).create_policy(PolicyName="boundary", PolicyDocument=json.dumps(everything))
    return {
        "SubnetIds": ec2.create_subnet(VpcId=vpc, CidrBlock="10.0.0.0/24")["Subnet"]["SubnetId"],
        "SecurityGroupIds": ec2.create_security_group(VpcId=vpc, GroupName="riffle", Description="riffle")["GroupId"],
        "TableKeyArn": kms.create_key()["KeyMetadata"]["Arn"],
        "BucketKeyArn": kms.create_key()["KeyMetadata"]["Arn"],
        "PermissionsBoundaryArn": boundary["Policy"]["Arn"],
        "ExistingAlarmTopicArn": client("sns", endpoint).create_topic(Name="on-call")["TopicArn"],
    }


@pytest.fixture(scope="module")
def stack(sam, endpoint, given):
    switches = ["DenyPlainHttp=true", "PointInTimeRecovery=true", "DeletionProtection=true", "RolePath=/team/"]
    # The emulator runs the binary whatever the architecture, so this stands for a correct arm64 deploy.
    switches += ["Architecture=arm64"]
    return Stack(sam, endpoint, "platform", *switches, *(f"{name}={value}" for name, value in given.items()))


@pytest.fixture(scope="module")
def template(stack, endpoint):
    """The template as SAM expands it."""
    cloudformation = client("cloudformation", endpoint)
    return cloudformation.get_template(StackName="platform", TemplateStage="Processed")["TemplateBody"]


def test_each_bucket_refuses_plain_http_and_nothing_else_stops_a_load(stack, endpoint):
    """The emulator speaks only plain HTTP, so the function is refused until both policies are gone."""
    uploads, work = stack.outputs["UploadBucket"], stack.outputs["WorkBucket"]
    stack.s3.put_object(Bucket=uploads, Key="refused.csv", Body="pk,sk\na,b\n")
    event = json.loads((ROOT / "events/messages.json").read_text())
    event["Records"][0]["s3"] |= {"bucket": {"name": uploads}, "object": {"key": "refused.csv"}}
    for bucket in (work, uploads):
        answer = client("lambda", endpoint).invoke(FunctionName=stack.outputs["Function"], Payload=json.dumps(event))
        error = json.load(answer["Payload"])["errorMessage"]
        assert f"on s3://{bucket}/" in error and "explicit deny in a resource-based policy" in error
        stack.s3.delete_bucket_policy(Bucket=bucket)
    assert stack.load("a.csv", "pk,sk\na,b\n")["status"] == "loaded"


def test_every_role_has_the_path_and_the_boundary(endpoint, template):
    resources = evaluated(template, PermissionsBoundaryArn="boundary", Architecture="arm64").values()
    assert [it["PermissionsBoundary"] for it in resources if "AssumeRolePolicyDocument" in it] == ["boundary"] * 3
    created = [it for it in client("iam", endpoint).list_roles()["Roles"] if it["RoleName"].startswith("platform-")]
    assert [role["Path"] for role in created] == ["/team/"] * 3


@pytest.mark.parametrize(
    ("parameters", "table_key", "bucket_key"),
    [
        ({}, None, None),
        ({"KmsKeyArns": "first,second"}, "first", "first"),
        ({"TableKeyArn": "table"}, "table", None),
        ({"BucketKeyArn": "bucket"}, None, "bucket"),
        ({"KmsKeyArns": "first,second", "BucketKeyArn": "bucket"}, "first", "bucket"),
        ({"KmsKeyArns": "first,second", "TableKeyArn": "table"}, "table", "first"),
    ],
)
def test_the_table_and_the_buckets_can_have_different_keys(template, parameters, table_key, bucket_key):
    resources = evaluated(template, **parameters)
    assert resources["Table"].get("SSESpecification", {}).get("KMSMasterKeyId") == table_key
    for bucket in ("UploadBucket", "WorkBucket"):
        (rule,) = resources[bucket]["BucketEncryption"]["ServerSideEncryptionConfiguration"]
        assert rule["ServerSideEncryptionByDefault"].get("KMSMasterKeyID") == bucket_key


def test_the_role_may_use_both_keys(template):
    statements = declared_grants(template, TableKeyArn="table", BucketKeyArn="bucket")
    assert [it["Resource"] for it in statements if "kms:Decrypt" in it["Action"]] == ["table", "bucket"]


def test_the_table_is_protected(stack, template):
    assert stack.dynamodb.describe_table(TableName=stack.outputs["Table"])["Table"]["DeletionProtectionEnabled"]
    table = evaluated(template, PointInTimeRecovery="true")["Table"]
    assert table["PointInTimeRecoverySpecification"] == {"PointInTimeRecoveryEnabled": True}


def test_the_function_is_in_the_vpc_and_has_network_rights_only_there(template):
    function = evaluated(template, SubnetIds="a,b", SecurityGroupIds="c")["Loader"]
    assert function["VpcConfig"] == {"SubnetIds": ["a", "b"], "SecurityGroupIds": ["c"]}
    assert "ec2:CreateNetworkInterface" in str(declared_grants(template, SubnetIds="a", SecurityGroupIds="c"))
    assert "VpcConfig" not in evaluated(template)["Loader"] and "ec2:" not in str(declared_grants(template))


@pytest.mark.parametrize(
    ("partition", "asked", "seconds"),
    [("aws", {}, 1800), ("aws-us-gov", {}, 900), ("aws-cn", {}, 900), ("aws-cn", {"TimeoutSeconds": 60}, 60)],
)
def test_the_default_timeout_suits_the_partition(template, partition, asked, seconds):
    assert int(evaluated(template, **{"AWS::Partition": partition}, **asked)["Loader"]["Timeout"]) == seconds


@pytest.mark.parametrize(
    ("cap", "queue", "messages"), [(0, 0, 0), (1, 0, 2), (10, 0, 10), (10, 6, 6), (0, 1, 2), (2000, 900, 900)]
)
def test_the_queue_gives_no_more_messages_than_may_run(template, cap, queue, messages):
    resources = evaluated(template, ExistingQueueArn="queue", MaxConcurrency=cap, MaxQueueConcurrency=queue)
    assert int(resources["UploadQueueMapping"].get("ScalingConfig", {}).get("MaximumConcurrency", 0)) == messages


def test_the_alarms_go_to_the_teams_topic(stack, endpoint, given):
    alarms = client("cloudwatch", endpoint).describe_alarms(AlarmNamePrefix="platform-")["MetricAlarms"]
    assert [alarm["AlarmActions"] for alarm in alarms] == [[given["ExistingAlarmTopicArn"]]] * 5
    assert stack.outputs["AlarmTopic"] == given["ExistingAlarmTopicArn"]


def test_a_recreated_stack_keeps_the_ledger_and_the_values(sam, endpoint):
    create_bucket(endpoint, "kept-uploads", EventBridgeConfiguration={})
    source = ["ExistingBucket=kept-uploads", "ExistingBucketPrefix=in/"]
    first = Stack(sam, endpoint, "first", *source)
    record = {"pk": "a", "sk": "b", "noise": random.Random(1).randbytes(600_000).hex()}
    report = first.load("in/large.jsonl", json.dumps(record))
    assert report["items"]["offloaded"] == 1
    cloudformation = client("cloudformation", endpoint)
    cloudformation.delete_stack(StackName="first")
    cloudformation.get_waiter("stack_delete_complete").wait(StackName="first", WaiterConfig={"Delay": 1})

    kept = [f"ExistingTable={first.outputs['Table']}", f"ExistingWorkBucket={first.outputs['WorkBucket']}"]
    queue = Queue(endpoint, "kept-events")
    capped = [f"ExistingQueueArn={queue.arn}", "MaxConcurrency=1"]
    second = Stack(sam, endpoint, "second", *source, *kept, *capped, "RulesKey=rules.toml")
    notifications = {"QueueConfigurations": [{"Events": ["s3:ObjectCreated:*"], "QueueArn": queue.arn}]}
    second.s3.put_bucket_notification_configuration(Bucket="kept-uploads", NotificationConfiguration=notifications)
    second.s3.put_object(Bucket=first.outputs["WorkBucket"], Key="rules.toml", Body="")
    assert report["id"] in riffle(endpoint, "status", "--stack", "second").stdout
    assert json.loads(riffle(endpoint, "export", "--stack", "second").stdout) == record
    assert second.load("in/next.jsonl", json.dumps(record | {"sk": "c"}))["items"]["offloaded"] == 1

    functions, name = client("lambda", endpoint), {"FunctionName": second.outputs["Function"]}
    (mapping,) = functions.list_event_source_mappings(**name)["EventSourceMappings"]
    assert int(mapping["ScalingConfig"]["MaximumConcurrency"]) == 2
    role = grants(endpoint, functions.get_function_configuration(**name))
    assert {grant["Resource"]: grant.get("Condition") for grant in role if "s3:ListBucket" in grant["Action"]} == {
        f"arn:aws:s3:::{first.outputs['WorkBucket']}": None,
        "arn:aws:s3:::kept-uploads": {"StringLike": {"s3:prefix": "in/*"}},
    }


@pytest.mark.parametrize(
    ("parameters", "reason"),
    [
        ({"ExistingBucket": "same", "ExistingWorkBucket": "same"}, "each report would start a load"),
        ({"SubnetIds": "subnet-1"}, "Set both SubnetIds and SecurityGroupIds"),
        ({"SecurityGroupIds": "sg-1"}, "Set both SubnetIds and SecurityGroupIds"),
    ],
)
def test_parameters_that_cannot_work_are_refused(endpoint, tmp_path, parameters, reason):
    template = deployable((ROOT / "template.yaml").read_text(), "s3://code/function.zip", tmp_path)
    cloudformation = client("cloudformation", endpoint)
    with pytest.raises(cloudformation.exceptions.ClientError, match=reason):
        cloudformation.create_stack(
            StackName="refused",
            TemplateBody=template.read_text(),
            Parameters=[{"ParameterKey": name, "ParameterValue": value} for name, value in parameters.items()],
            Capabilities=["CAPABILITY_IAM", "CAPABILITY_AUTO_EXPAND"],
        )


def test_a_binary_for_another_processor_fails_the_deploy_with_the_cure(sam, endpoint, tmp_path):
    # The emulator runs it on this processor, so it claims to be for one that no test machine has: SPARC.
    program = bytearray(Path("/bin/true").read_bytes())
    program[MACHINE_FIELD] = (2).to_bytes(2, "little")
    write_function(bytes(program), tmp_path / "function.zip")
    template = deployable((ROOT / "template.yaml").read_text(), tmp_path / "function.zip", tmp_path)
    with pytest.raises(subprocess.CalledProcessError):
        Stack(sam, endpoint, "mismatched", "Architecture=arm64", template=template)
    events = client("cloudformation", endpoint).describe_stack_events(StackName="mismatched")["StackEvents"]
    assert "Run sam build --parameter-overrides Architecture=arm64" in str(events)
