"""An application changes an item that a load stored, and `riffle gc` then removes the objects that it replaced."""

from local_server import addresses, from_json, noise
from riffle_reader import Reader
from riffle_writer import Writer

TABLE = "posts"
BODY = noise("body", 1_000_000).hex()


def typed_key(name):
    return {"pk": {"S": name}, "sk": {"S": "a"}}


def append_through_client(server, text):
    reader = Reader(server.dynamodb, server.s3, TABLE, ["pk", "sk"], ["work"])
    writer = Writer(server.dynamodb, server.s3, TABLE, "work")
    post = reader.restore(server.dynamodb.get_item(TableName=TABLE, Key=typed_key("client"))["Item"])
    post["body"]["S"] += text
    server.dynamodb.put_item(TableName=TABLE, Item=writer.fit(post), ConditionExpression="attribute_exists(pk)")


def append_through_resource(server, text):
    table = server.resource.Table(TABLE)
    reader = Reader(table.meta.client, server.s3, TABLE, ["pk", "sk"], ["work"])
    writer = Writer(table.meta.client, server.s3, TABLE, "work")
    post = reader.restore_plain(table.get_item(Key={"pk": "resource", "sk": "a"})["Item"])
    post["body"] += text
    table.put_item(Item=writer.fit_plain(post), ConditionExpression="attribute_exists(pk)")


PROGRAMS = {"client": append_through_client, "resource": append_through_resource}


def assert_readers_give(server, body):
    in_node = {item["pk"]["S"]: item for item in server.read_in_node(TABLE)}
    for name in PROGRAMS:
        in_rust = from_json(server.riffle("get", TABLE, name, "a", "--output", "dynamodb-json"))["Item"]
        # A diff of such values would never finish.
        are_right = [item == typed_key(name) | {"body": {"S": body}} for item in (in_rust, in_node[name])]
        assert are_right == [True, True], name


def save(server, text):
    """Runs both programs, and gives the objects that the table then points to."""
    for append in PROGRAMS.values():
        append(server, text)
    return addresses(server.scan(TABLE))


def test_a_change_is_read_back_and_gc_keeps_only_the_newest_objects(server):
    server.create_table(TABLE)
    server.load(TABLE, [typed_key(name) | {"body": {"S": BODY}} for name in PROGRAMS])
    loaded = addresses(server.scan(TABLE))

    first = save(server, " one")
    assert_readers_give(server, f"{BODY} one")
    second = save(server, " two")
    before = server.objects("values/")
    assert len(before & (loaded | first | second)) == 6

    server.riffle("gc", TABLE, "--older-than", "0s", "--delete")
    assert server.objects("values/") == before - loaded - first
    assert_readers_give(server, f"{BODY} one two")
