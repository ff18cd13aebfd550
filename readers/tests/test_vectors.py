import base64
import gzip
import json
from decimal import Decimal
from pathlib import Path

import pytest
from boto3.dynamodb.types import TypeDeserializer
from loopback import client, riffle_local
from riffle_reader import Reader, RestoreError, is_part, is_tombstone


def with_bytes(value):
    if isinstance(value.get("B"), str):
        return {"B": base64.b64decode(value["B"])}
    return {"BS": list(map(base64.b64decode, value["BS"]))} if "BS" in value else value


VECTORS = json.loads(Path(__file__).with_name("vectors.json").read_text("utf-8"), object_hook=with_bytes)


@pytest.fixture(scope="module")
def reader():
    with riffle_local() as endpoint:
        dynamodb, s3 = client("dynamodb", endpoint), client("s3", endpoint)
        s3.create_bucket(Bucket="elsewhere")
        for path, body in VECTORS["objects"].items():
            bucket, _, key = path.partition("/")
            s3.put_object(Bucket=bucket, Key=key, Body=base64.b64decode(body))
        for part in VECTORS["parts"]:
            assert is_part(part)
            dynamodb.put_item(TableName="riffle", Item=part)
        yield Reader(dynamodb, s3, "riffle", ["pk", "sk"], ["work"], VECTORS["max_bytes"])


@pytest.mark.parametrize("case", VECTORS["cases"].values(), ids=VECTORS["cases"])
def test_vector(reader, case):
    assert not is_part(case["stored"])
    if "error" in case:
        with pytest.raises(RestoreError, match=case["error"]):
            reader.restore(case["stored"])
    else:
        assert reader.restore(case["stored"]) == case["restored"]


def test_only_a_tombstone_is_taken_for_one():
    others = [*VECTORS["parts"], *(case["stored"] for case in VECTORS["cases"].values())]
    assert is_tombstone(VECTORS["tombstone"]) and not any(map(is_tombstone, others))


def test_items_from_a_table_resource_are_restored_too(reader):
    stored = VECTORS["cases"]["gathered and offloaded beside a compressed value"]["stored"]
    item = reader.restore_plain(TypeDeserializer().deserialize({"M": stored}))
    assert (item["v"], item["n"]) == ("\ufeffcafé 😀", Decimal("0.12345678901234567890123456789012345678"))


def test_a_plain_number_may_be_spelled_with_many_zeros(reader):
    number = "0.5" + "0" * 40
    member = gzip.compress(json.dumps({"L": [{"N": number}, {"NS": [number]}]}).encode())
    stored = b"\x1f\x8b\x08\x10" + member[4:10] + b"riffle:1:L\0" + member[10:]
    assert reader.restore_plain({"v": stored}) == {"v": [Decimal("0.5"), {Decimal("0.5")}]}


def test_one_string_is_no_list_of_buckets():
    with pytest.raises(TypeError):
        Reader(None, None, "things", ["pk"], "work")
