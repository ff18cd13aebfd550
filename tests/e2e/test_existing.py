"""Stacks beside a table, a bucket, a key and a queue that exist already, and the routes from that bucket."""

import json

import pytest
from loopback import client
from stack import KEY, Queue, Stack, create_bucket, create_table, riffle, wait_for

CREATED = {"Events": ["s3:ObjectCreated:*"]}


def test_an_existing_bucket_loads_through_eventbridge_and_a_pipeline_hears_of_it(sam, endpoint):
    others, pipeline = Queue(endpoint, "others"), Queue(endpoint, "pipeline")
    create_bucket(endpoint, "shared-data", QueueConfigurations=[CREATED | {"QueueArn": others.arn}])
    create_table(endpoint, "live")
    events = client("events", endpoint)
    events.put_rule(Name="ends", EventPattern=json.dumps({"source": ["riffle"], "detail-type": ["Load Ended"]}))
    events.put_targets(Rule="ends", Targets=[{"Id": "queue", "Arn": pipeline.arn}])
    parameters = ["ExistingTable=live", "ExistingBucket=shared-data", "ExistingBucketPrefix=in/"]
    stack = Stack(sam, endpoint, "beside", *parameters, "Dashboard=true", "LogDays=7")
    assert stack.outputs["DropFilesAt"] == "s3://shared-data/in/"
    assert riffle(endpoint, *stack.outputs["NextStep"].split()[1:]).returncode == 0

    stack.s3.put_object(Bucket="shared-data", Key="elsewhere.csv", Body="id\nelsewhere\n")
    stack.s3.put_object(Bucket="shared-data", Key=KEY, Body="id,v\na,1\n,no key\n")
    waited = riffle(endpoint, "status", f"s3://shared-data/{KEY}", "--stack", "beside", "--wait", "--json")
    assert waited.returncode == 3
    assert pipeline.wait_for("shared-data")["detail"] == json.loads(waited.stdout)
    assert riffle(endpoint, "export", "--stack", "beside").stdout == '{"id":"a","v":"1"}\n'
    assert others.wait_for("elsewhere.csv")["Records"][0]["s3"]["bucket"]["name"] == "shared-data"

    dashboard = client("cloudwatch", endpoint).get_dashboard(DashboardName="riffle-beside-us-east-1")
    assert stack.outputs["Function"] in str(json.loads(dashboard["DashboardBody"])["widgets"])


def test_the_role_may_use_each_key(sam, endpoint):
    keys = [client("kms", endpoint).create_key()["KeyMetadata"]["Arn"] for _ in range(2)]
    stack = Stack(sam, endpoint, "encrypted", f"KmsKeyArns={','.join(keys)}")
    assert stack.load(KEY, "pk,sk\na,b\n")["status"] == "loaded"

    iam, function = client("iam", endpoint), {"FunctionName": stack.outputs["Function"]}
    role = {"RoleName": client("lambda", endpoint).get_function_configuration(**function)["Role"].split("/")[-1]}
    policies = (iam.get_role_policy(**role, PolicyName=it) for it in iam.list_role_policies(**role)["PolicyNames"])
    grants = [grant for policy in policies for grant in policy["PolicyDocument"]["Statement"]]
    assert [grant["Resource"] for grant in grants if "kms:Decrypt" in grant["Action"]] == [keys]


@pytest.mark.parametrize("route", ["sqs", "sns-sqs", "sns"])
def test_an_upload_lands_through_a_queue_or_a_topic(sam, endpoint, route):
    name, sns = f"by-{route}", client("sns", endpoint)
    queue, topic = Queue(endpoint, name), sns.create_topic(Name=name)["TopicArn"]
    if route == "sqs":
        create_bucket(endpoint, name, QueueConfigurations=[CREATED | {"QueueArn": queue.arn}])
    else:
        create_bucket(endpoint, name, TopicConfigurations=[CREATED | {"TopicArn": topic}])
    through_queue = [f"ExistingQueueArn={queue.arn}"] if "sqs" in route else []
    stack = Stack(sam, endpoint, name, f"ExistingBucket={name}", *through_queue)
    if route == "sns-sqs":
        sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=queue.arn)
    elif route == "sns":
        function = client("lambda", endpoint).get_function(FunctionName=stack.outputs["Function"])
        sns.subscribe(TopicArn=topic, Protocol="lambda", Endpoint=function["Configuration"]["FunctionArn"])
    assert stack.load(KEY, "pk,sk\na,b\n")["status"] == "loaded"
    assert len(stack.items(stack.outputs["Table"])) == 1


def test_replay_sends_the_failure_queues_events_again(sam, endpoint):
    stack = Stack(sam, endpoint, "replayed", "RulesKey=rules.toml")
    sqs, queue = client("sqs", endpoint), {"QueueUrl": stack.outputs["FailureQueue"]}
    client("lambda", endpoint).put_function_event_invoke_config(
        FunctionName=stack.outputs["Function"],
        MaximumRetryAttempts=0,
        DestinationConfig={
            "OnFailure": {
                "Destination": sqs.get_queue_attributes(**queue, AttributeNames=["All"])["Attributes"]["QueueArn"]
            }
        },
    )

    def waiting():
        counts = sqs.get_queue_attributes(**queue, AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]) + int(counts["ApproximateNumberOfMessagesNotVisible"])

    stack.s3.put_object(Bucket=stack.outputs["UploadBucket"], Key=KEY, Body="pk,sk\na,b\n")
    wait_for(waiting)
    stack.s3.put_object(Bucket=stack.outputs["WorkBucket"], Key="rules.toml", Body="")

    replayed = riffle(endpoint, "replay", "--stack", "replayed")
    assert (replayed.returncode, replayed.stdout) == (0, f"Sent again: {stack.outputs['DropFilesAt']}{KEY}\n")
    assert len(wait_for(lambda: stack.items(stack.outputs["Table"]))) == 1 and not waiting()

    sqs.send_message(**queue, MessageBody="no event")
    replayed = riffle(endpoint, "replay", "--stack", "replayed")
    assert (replayed.returncode, "it is not JSON" in replayed.stderr, waiting()) == (1, True, 1)
