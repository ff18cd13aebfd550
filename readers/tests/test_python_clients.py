"""The Python reader and writer, with either kind of boto3 client and either shape of item."""

import copy
from decimal import Decimal

import pytest
from _riffle_fit import item as item_checks
from boto3.dynamodb.types import Binary
from botocore.exceptions import ClientError
from local_server import noise
from riffle_reader import Reader, RestoreError
from riffle_writer import FitError, Writer

# These tests share what their fixtures have stored, so one process runs them all.
pytestmark = pytest.mark.xdist_group("python-clients")

IMAGE = noise("image", 600_000)
TEXT = "lorem ipsum " * 50_000
KEY = {"pk": "a", "sk": "b"}
TYPED_KEY = {"pk": {"S": "a"}, "sk": {"S": "b"}}


@pytest.fixture(params=["a client", "a resource's client"])
def dynamodb(request, server):
    return server.dynamodb if request.param == "a client" else server.resource.meta.client


@pytest.fixture(scope="module")
def split(server):
    """An item with a split value, under a key of a number and bytes: its typed shape and its plain one."""
    server.create_table("split", {"pk": "N", "sk": "B"})
    key = {"pk": {"N": "1.5"}, "sk": {"B": b"\xff"}}
    server.load("split", [key | {"image": {"B": IMAGE}}], "--oversize", "split")
    typed = server.dynamodb.get_item(TableName="split", Key=key)["Item"]
    plain = server.resource.Table("split").get_item(Key={"pk": Decimal("1.5"), "sk": b"\xff"})["Item"]
    assert plain["image"]["parts"] == 3
    return typed, plain


@pytest.fixture(scope="module")
def writer(server):
    server.create_table("things")
    return Writer(server.resource.meta.client, server.s3, "things", "work")


@pytest.fixture
def reader(server):
    return Reader(server.dynamodb, server.s3, "things", ["pk", "sk"], ["work"])


class Recording:
    """A client that notes the name of each call."""

    def __init__(self, client):
        self.client = client
        self.calls = []

    def __getattr__(self, name):
        self.calls.append(name)
        return getattr(self.client, name)


@pytest.mark.parametrize("method", [Reader.restore, Reader.restore_plain])
def test_a_split_value_is_restored_in_the_shape_of_its_item(server, split, dynamodb, method):
    typed, plain = split
    reader = Reader(dynamodb, server.s3, "split", ["pk", "sk"])
    assert method(reader, typed) == typed | {"image": {"B": IMAGE}}
    assert method(reader, plain) == plain | {"image": Binary(IMAGE)}


def test_wrong_key_names_give_dynamodbs_own_error(server, split, dynamodb):
    with pytest.raises(ClientError, match="ValidationException"):
        Reader(dynamodb, server.s3, "split", ["sk", "pk"]).restore(split[0])


def test_a_plain_map_that_looks_typed_is_left_alone(reader, writer):
    compressed = writer.fit_plain(KEY | {"body": TEXT})["body"]
    maps = {"size": {"S": "small"}, "nested": {"M": {"_riffle": 1}}, "backup": {"B": compressed}}
    for method in (reader.restore, reader.restore_plain):
        assert method(KEY | maps | {"body": compressed}) == KEY | maps | {"body": TEXT}


def test_without_its_key_an_item_is_restored_or_refused(reader, writer):
    typed = writer.fit(TYPED_KEY | {"image": {"B": IMAGE}})["image"]
    plain = writer.fit_plain(KEY | {"image": IMAGE})["image"]
    assert reader.restore({"image": typed}) == {"image": {"B": IMAGE}}
    assert reader.restore({"image": plain, "size": {"S": "x"}}) == {"image": IMAGE, "size": {"S": "x"}}
    assert reader.restore_plain({"size": {"S": "x"}}) == {"size": {"S": "x"}}
    with pytest.raises(RestoreError, match="give a client's item to restore"):
        reader.restore_plain({"image": typed})
    with pytest.raises(RestoreError, match="typed or plain"):
        reader.restore(TYPED_KEY | {"image": plain})


def test_every_plain_type_comes_back_from_a_payload(server, reader, writer):
    values = {
        "text": TEXT,
        "numbers": [7, Decimal("0." + "1" * 38), Decimal("0.5" + "0" * 40), 10**100],
        "sets": [{"b", "a"}, {1, Decimal("2.5")}, {b"\0", Binary(b"\1")}],
        "others": [None, True, b"\xff", {}, []],
    }
    item = KEY | {"v": values, "small": {1, 2}}
    before = copy.deepcopy(item)
    fitted = writer.fit_plain(item)
    assert item == before
    assert isinstance(fitted["v"], Binary) and fitted["small"] is item["small"]

    table = server.resource.Table("things")
    table.put_item(Item=fitted)
    assert reader.restore_plain(table.get_item(Key=KEY)["Item"]) == item


def test_gathering_does_not_change_the_argument(writer):
    item = TYPED_KEY | {f"f{number}": {"B": noise(str(number), 3000)} for number in range(150)}
    before = copy.deepcopy(item)
    assert writer.fit(item).keys() == {"pk", "sk", "_riffle"}
    assert item == before


def test_a_plain_pointer_stays_and_a_new_object_gets_a_new_key(writer):
    first, second = (writer.fit_plain(KEY | {"image": IMAGE}) for _ in range(2))
    assert first["image"]["s3"] != second["image"]["s3"]
    assert writer.fit_plain(first | {"body": TEXT})["image"] is first["image"]


def list_inside_itself():
    values = []
    values.append(values)
    return values


@pytest.mark.parametrize(
    ("value", "error"),
    [
        (0.1, "use a Decimal"),
        (Decimal("-Infinity"), "not a finite decimal"),
        (int("1" * 39), "39 significant digits"),
        (set(), "empty set"),
        ({1, "1"}, "not all strings"),
        ({1: "one"}, "not a string"),
        (object(), "no type for"),
        (list_inside_itself(), "32 levels"),
    ],
)
def test_a_plain_value_that_would_change_is_refused(writer, value, error):
    with pytest.raises(FitError, match=f"attribute 'v' .*{error}"):
        writer.fit_plain(KEY | {"v": [TEXT, value]})


def test_an_item_of_the_other_shape_is_refused_with_the_cure(writer):
    with pytest.raises(FitError, match=r"to fit_plain$"):
        writer.fit(KEY)
    with pytest.raises(FitError, match=r"to fit$"):
        writer.fit_plain(TYPED_KEY)


def test_one_string_is_no_list_to_keep(writer):
    with pytest.raises(TypeError):
        writer.fit_plain(KEY, keep="title")


def test_more_values_than_the_rust_reader_parses_are_refused(writer, monkeypatch):
    monkeypatch.setattr(item_checks, "_MAX_JSON_VALUES", 10)
    assert isinstance(writer.fit_plain(KEY | {"v": [TEXT, {"a": {1, 2}}]})["v"], Binary)
    with pytest.raises(FitError, match="too many values"):
        writer.fit_plain(KEY | {"v": [TEXT, {"a": {1, 2, 3}}]})


@pytest.mark.usefixtures("writer")
def test_the_table_is_described_once_and_only_when_needed(server):
    dynamodb = Recording(server.dynamodb)
    writer = Writer(dynamodb, None, "things")
    assert dynamodb.calls == []
    writer.fit_plain(KEY)
    assert dynamodb.calls == ["describe_table"]
    for _ in range(2):
        writer.fit_plain(KEY | {"body": TEXT})
    assert dynamodb.calls == ["describe_table", "describe_time_to_live"]


@pytest.mark.usefixtures("writer")
def test_a_vector_index_a_disabled_ttl_an_arn_and_no_table_id(server):
    index = {"VectorAttribute": {"AttributeName": "embedding"}, "SearchSchema": [{"AttributeName": "topic"}]}
    table = server.dynamodb.describe_table(TableName="things")["Table"] | {"VectorIndexes": [index]}
    table.pop("TableId", None)

    class Described:
        def describe_table(self, TableName):
            return {"Table": table}

        def describe_time_to_live(self, TableName):
            return {"TimeToLiveDescription": {"TimeToLiveStatus": "DISABLING", "AttributeName": "expires"}}

    item = KEY | {"embedding": [1, 2], "topic": "t", "expires": 1}
    item |= {f"f{number}": noise(str(number), 3000) for number in range(150)}
    fitted = Writer(Described(), server.s3, table["TableArn"], "work").fit_plain(item)
    assert fitted.keys() == {"pk", "sk", "embedding", "topic", "_riffle"}
    assert fitted["_riffle"]["s3"].startswith("s3://work/values/app/things/none/")
