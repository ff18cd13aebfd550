"""`riffle doctor` on a sound stack, and on the same stack with faults planted in it."""

import json

import pytest
from loopback import client
from stack import Queue, Stack, create_bucket, create_table, riffle

SOUND_RULES = "[[rule]]\nmatch = 'people/*'\ntable = 'patients'\nskip_unchanged = true\n"


def findings(endpoint, name):
    """The exit status, and each finding as one line."""
    ran = riffle(endpoint, "doctor", "--stack", name, "--json")
    checks = json.loads(ran.stdout)["checks"]
    lines = [
        f"{check['check']} {it['severity']}: {it['problem']} => {it['cure']}"
        for check in checks
        for it in check["findings"]
    ]
    return ran.returncode, lines


def assert_names(endpoint, name, *expected):
    status, lines = findings(endpoint, name)
    assert (status, len(lines)) == (1, len(expected)), lines
    for line, parts in zip(lines, expected, strict=True):
        assert all(part in line for part in parts), lines


@pytest.fixture(scope="module")
def key(endpoint):
    return client("kms", endpoint).create_key()["KeyMetadata"]["Arn"]


def encrypt(stack, key):
    """The emulator drops a template's encryption, so this sets it afterwards."""
    encryption = {"Enabled": True, "SSEType": "KMS", "KMSMasterKeyId": key}
    stack.dynamodb.update_table(TableName=stack.outputs["Table"], SSESpecification=encryption)
    rule = {"ApplyServerSideEncryptionByDefault": {"SSEAlgorithm": "aws:kms", "KMSMasterKeyID": key}}
    for bucket in (stack.outputs["UploadBucket"], stack.outputs["WorkBucket"]):
        stack.s3.put_bucket_encryption(Bucket=bucket, ServerSideEncryptionConfiguration={"Rules": [rule]})


def test_a_sound_stack_passes_and_each_planted_fault_is_named(sam, endpoint, key):
    other = create_table(endpoint, "patients")
    parameters = ["RulesKey=rules.toml", "AllowReads=true", f"OtherTableArns={other}", f"KmsKeyArns={key}"]
    stack = Stack(sam, endpoint, "examined", *parameters)
    encrypt(stack, key)
    uploads, work, function = (stack.outputs[it] for it in ("UploadBucket", "WorkBucket", "Function"))
    assert_names(
        endpoint, "examined", ["rules fault: no load can start", f"copy sound rules to s3://{work}/rules.toml"]
    )

    stack.s3.put_object(Bucket=work, Key="rules.toml", Body=SOUND_RULES)
    assert findings(endpoint, "examined") == (0, [])
    assert riffle(endpoint, "doctor", "--stack", "examined").stdout.startswith("Stack examined is sound\n")
    assert stack.s3.list_objects_v2(Bucket=work)["KeyCount"] == 1

    stack.s3.put_bucket_notification_configuration(Bucket=uploads, NotificationConfiguration={})
    client("lambda", endpoint).put_function_concurrency(FunctionName=function, ReservedConcurrentExecutions=0)
    rules = "allow_deletes = true\ndrop = ['id']\n[[rule]]\ntable = 'absent'\n"
    stack.s3.put_object(Bucket=work, Key="rules.toml", Body=SOUND_RULES + rules)
    client("kms", endpoint).disable_key(KeyId=key)
    expiry = {"ID": "tidy", "Status": "Enabled", "Filter": {"Prefix": ""}, "Expiration": {"Days": 30}}
    stack.s3.put_bucket_lifecycle_configuration(Bucket=work, LifecycleConfiguration={"Rules": [expiry]})
    assert_names(
        endpoint,
        "examined",
        ["trigger fault", "does not send its new objects", function],
        ["function fault", "reserved concurrency is 0", "delete-function-concurrency"],
        ["rules fault: rule 1 deletes", "AllowDeletes=true"],
        ["rules fault: rule 1 can load no file", "cannot be dropped"],
        ["tables fault", "may not write to table absent", "OtherTableArns"],
        ["tables fault: table absent does not exist"],
        ["keys fault: the KMS key of table", "enable-key"],
        [f"keys fault: the KMS key of bucket {uploads}"],
        [f"keys fault: the KMS key of bucket {work}"],
        ["storage fault", '"tidy"', "under values/"],
    )


def test_an_existing_buckets_route_is_followed(sam, endpoint):
    create_bucket(endpoint, "unconnected")
    stack = Stack(sam, endpoint, "unconnected", "ExistingBucket=unconnected")
    assert_names(endpoint, "unconnected", ["trigger fault", "=> riffle connect --stack unconnected"])
    riffle(endpoint, "connect", "--stack", "unconnected")
    assert findings(endpoint, "unconnected") == (0, [])

    events = client("events", endpoint)
    resource = {"StackName": "unconnected", "LogicalResourceId": "UploadRule"}
    detail = client("cloudformation", endpoint).describe_stack_resource(**resource)["StackResourceDetail"]
    events.disable_rule(Name=detail["PhysicalResourceId"])
    function = {"FunctionName": stack.outputs["Function"]}
    variables = client("lambda", endpoint).get_function_configuration(**function)["Environment"]["Variables"]
    changed = {"Variables": variables | {"RIFFLE_TABLE": "other"}}
    client("lambda", endpoint).update_function_configuration(**function, Environment=changed)
    assert_names(endpoint, "unconnected", ["trigger fault", "enable-rule"], ['RIFFLE_TABLE is "other"'])


def test_a_queue_that_would_deliver_a_running_event_again_is_named(sam, endpoint):
    queue = Queue(endpoint, "hasty")
    create_bucket(endpoint, "hasty", QueueConfigurations=[{"Events": ["s3:ObjectCreated:*"], "QueueArn": queue.arn}])
    Stack(sam, endpoint, "hasty", "ExistingBucket=hasty", f"ExistingQueueArn={queue.arn}")
    assert findings(endpoint, "hasty") == (0, [])
    queue.sqs.set_queue_attributes(QueueUrl=queue.url, Attributes={"VisibilityTimeout": "30"})
    assert_names(endpoint, "hasty", ["trigger fault", "visibility timeout is 30 s"])
