"""Parquet as pyarrow writes it."""

import datetime
import json
import random
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from pyarrow import orc
from pyarrow.parquet import encryption

BY_NUMBER = ("--set", "id={$record}")


def save(folder, columns, **options):
    pq.write_table(pa.table(columns), folder / "a.parquet", **options)
    return folder / "a.parquet"


def plain(value):
    ((kind, it),) = value.items()
    if kind == "L":
        return [plain(element) for element in it]
    if kind == "M":
        return {name: plain(entry) for name, entry in it.items()}
    return {"N": lambda: int(it), "NULL": lambda: None}.get(kind, lambda: it)()


def test_each_type_arrives_exactly(riffle, tmp_path):
    moment = 1_769_851_800_123_456_789
    cases = {
        "u8": (pa.array([255], pa.uint8()), {"N": "255"}),
        "u32": (pa.array([2**32 - 1], pa.uint32()), {"N": "4294967295"}),
        "u64": (pa.array([2**64 - 1], pa.uint64()), {"N": "18446744073709551615"}),
        "i64": (pa.array([-3804086584686624768]), {"N": "-3804086584686624768"}),
        "f16": (pa.array([0.1], pa.float32()).cast(pa.float16()), {"N": "0.1"}),
        "f32": (pa.array([1.1], pa.float32()), {"N": "1.1"}),
        "f64": (pa.array([33.10318374633789]), {"N": "33.10318374633789"}),
        "d128": (pa.array([Decimal("-" + "9" * 28 + "." + "9" * 10)]), {"N": "-" + "9" * 28 + "." + "9" * 10}),
        "d256": (pa.array([Decimal("-0.5")], pa.decimal256(60, 45)), {"N": "-0.5"}),
        "date": (pa.array([datetime.date(1, 1, 1)]), {"S": "0001-01-01"}),
        "time": (pa.array([34_200_000_001], pa.time64("us")), {"S": "09:30:00.000001"}),
        "ms": (pa.array([-1], pa.timestamp("ms")), {"S": "1969-12-31T23:59:59.999"}),
        "ns": (pa.array([moment], pa.timestamp("ns", "Asia/Tokyo")), {"S": "2026-01-31T09:30:00.123456789Z"}),
        "uuid": (pa.array([uuid.UUID(int=1).bytes], pa.uuid()), {"S": str(uuid.UUID(int=1))}),
        "bytes": (pa.array([b"\xff"]), {"B": b"\xff"}),
        "empty": (pa.array([""]), {"S": ""}),
        "map": (pa.array([[(1, None)]], pa.map_(pa.int8(), pa.bool_())), {"M": {"1": {"NULL": True}}}),
    }
    columns = {name: array for name, (array, _) in cases.items()} | {"null": pa.array([None], pa.int8())}
    assert riffle.load(save(tmp_path, columns), *BY_NUMBER)[1] == {"1": {name: it for name, (_, it) in cases.items()}}

    old = {"ns": cases["ns"][0], "d": pa.array([Decimal("-1.25")])}
    path = save(tmp_path, old, use_deprecated_int96_timestamps=True, store_decimal_as_integer=True)
    assert riffle.load(path, *BY_NUMBER)[1] == {
        "1": {"ns": {"S": "2026-01-31T09:30:00.123456789"}, "d": {"N": "-1.25"}}
    }


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "brotli", "lz4"])
def test_nested_values_agree_with_pyarrow_from_a_file_a_pipe_and_s3(riffle, tmp_path, compression):
    pick = random.Random(compression)

    def maybe(make):
        return None if pick.random() < 0.2 else make()

    def some(make):
        return maybe(lambda: [make() for _ in range(pick.randrange(4))])

    def group():
        return maybe(
            lambda: {"a": some(lambda: maybe(lambda: pick.randrange(99))), "b": maybe(lambda: str(pick.random()))}
        )

    columns = {
        "lists": [some(lambda: some(lambda: maybe(lambda: "é"))) for _ in range(300)],
        "groups": [some(group) for _ in range(300)],
        "lone": [some(lambda: maybe(lambda: {"only": group()})) for _ in range(300)],
    }
    version = pick.choice(["1.0", "2.0"])
    options = {"row_group_size": 120, "data_page_size": 64, "write_batch_size": 8, "data_page_version": version}
    path = save(tmp_path, columns, compression=compression, write_page_checksum=True, **options)
    rows = pq.read_table(path).to_pylist()
    expected = {str(n): {name: it for name, it in row.items() if it is not None} for n, row in enumerate(rows, 1)}
    riffle.s3.put_object(Bucket="uploads", Key="a", Body=path.read_bytes())
    for source in [path, "-", "s3://uploads/a"]:
        _, items = riffle.load(source, *BY_NUMBER, stdin=path.read_bytes())
        assert {key: plain({"M": item}) for key, item in items.items()} == expected


def test_a_row_group_that_is_fetched_in_pieces_arrives_whole(riffle, tmp_path):
    pick = random.Random(1)
    columns = {"id": [str(number) for number in range(400)], "bulk": [pick.randbytes(100_000) for _ in range(400)]}
    path = save(tmp_path, columns | {"v": list(range(400))}, use_dictionary=False, write_batch_size=7)
    riffle.s3.put_object(Bucket="uploads", Key="large", Body=path.read_bytes())
    _, items = riffle.load("s3://uploads/large", "--drop", "bulk")
    assert items == {str(number): {"v": {"N": str(number)}} for number in range(400)}


def test_what_cannot_be_stored_is_rejected_until_it_is_mended(riffle, tmp_path):
    columns = {
        "id": ["nan", "long", "late", "twice", "good"],
        "f": [[float("nan")], None, None, None, None],
        "d": pa.array([None, Decimal("1" * 39), None, None, None], pa.decimal256(39, 0)),
        "t": pa.array([None, None, 10**15, None, None], pa.timestamp("ms")),
        "m": pa.array([None, None, None, [("k", 1), ("k", 2)], None], pa.map_(pa.string(), pa.int8())),
        "b": [b"\0"] * 5,
    }
    rejects = tmp_path / "rejects.jsonl"
    report, items = riffle.load(save(tmp_path, columns), "--rejects", rejects)
    causes = ['"f" is NaN', '"d" is a number of 39', '"t" is a time outside', '"m" holds a map with a repeated key']
    assert [it["reason"][: len(cause)] for it, cause in zip(report["first_rejects"], causes, strict=True)] == causes
    assert list(items) == ["good"]

    rejects.write_text(rejects.read_text().replace("<is NaN, which DynamoDB's numbers cannot be>", "0"))
    report, items = riffle.load(rejects, "--format", "parquet", "--rejects", tmp_path / "again.jsonl")
    assert items == {"nan": {"f": {"L": [{"N": "0"}]}, "b": {"B": b"\0"}}}
    assert [json.loads(line)["record"] for line in (tmp_path / "again.jsonl").open()] == [2, 3, 4]


def test_damage_anywhere_ends_in_a_report(riffle, tmp_path):
    columns = {"id": [str(it) for it in range(40)], "l": [[{"a": it, "b": "x"}] * (it % 3) for it in range(40)]}
    whole = save(tmp_path, columns, compression="none", store_schema=False, write_statistics=False).read_bytes()
    pick, failures = random.Random(1), 0
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[pick.randrange(5, len(whole))] = pick.choice([0, 1, 0x7F, 0xFF])
        failures += riffle.load("-", stdin=bytes(damaged))[0]["status"] == "failed"
    assert 10 < failures < 60


def test_names_are_exact_and_a_partitions_column_comes_from_its_folder(riffle, tmp_path):
    (tmp_path / "year=2026").mkdir()
    save(tmp_path / "year=2026", {"id": ["a"], " Sales (M)": [1], "nan": [float("nan")]})
    report, items = riffle.load(tmp_path, "--drop", "nan")
    assert items == {"a": {" Sales (M)": {"N": "1"}}} and "--set 'year={$folder.year}'" in report["warnings"][0]
    report, items = riffle.load(tmp_path, "--drop", "nan", "--set", "year={$folder.year}", "--type", "year=N")
    assert (items["a"]["year"], report["warnings"]) == ({"N": "2026"}, [])


@pytest.mark.parametrize("version", ["1.0", "2.0"])
@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_strings_in_delta_pages_arrive_whole(riffle, tmp_path, encoding, version):
    pick = random.Random(encoding)

    def text():
        return None if pick.random() < 0.1 else "x" * pick.randrange(300) + str(pick.random())

    columns = {"s": [text() for _ in range(300)], "l": [[text() for _ in range(pick.randrange(5))] for _ in range(300)]}
    encodings = {"s": encoding, "l.list.element": encoding}
    options = {"use_dictionary": False, "column_encoding": encodings, "data_page_version": version}
    path = save(tmp_path, columns, row_group_size=299, **options)
    rows = pq.read_table(path).to_pylist()
    expected = {str(n): {name: it for name, it in row.items() if it is not None} for n, row in enumerate(rows, 1)}
    assert {key: plain({"M": item}) for key, item in riffle.load(path, *BY_NUMBER)[1].items()} == expected


def test_a_wide_file_with_pyarrows_defaults_is_within_the_limit(riffle, tmp_path):
    floats = pc.random(150_000, initializer=1)
    path = save(tmp_path, {"id": pa.nulls(150_000, pa.string())} | {f"f{number}": floats for number in range(100)})
    # The limit is met on the first row, for which every column opens its dictionary and a page.
    report, _ = riffle.load(path, "--max-rejects", 0)
    assert (report["code"], report["first_rejects"][0]["code"]) == ("too_many_rejects", "missing_key")


def test_a_wrong_total_of_rows_in_the_footer_is_no_damage(riffle, tmp_path):
    whole = save(tmp_path, {"id": list("abc")}, store_schema=False).read_bytes()
    # The total comes just before the list of the one row group.
    total, wrong = b"\x16\x06\x19\x1c", b"\x16\x00\x19\x1c"
    assert whole.count(total) == 1
    assert sorted(riffle.load("-", stdin=whole.replace(total, wrong))[1]) == list("abc")


@pytest.mark.parametrize("plaintext_footer", [False, True])
def test_encrypted_parquet_is_refused_by_name(riffle, tmp_path, plaintext_footer):
    class Keys(encryption.KmsClient):
        def wrap_key(self, key, _):
            return key.hex()

    factory = encryption.CryptoFactory(lambda _: Keys())
    settings = encryption.EncryptionConfiguration("k", column_keys={"k": ["id"]}, plaintext_footer=plaintext_footer)
    properties = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    report, _ = riffle.load(save(tmp_path, {"id": ["a"]}, encryption_properties=properties))
    assert "encrypted Parquet" in report["error"]


def test_orc_is_refused_by_name(riffle, tmp_path):
    orc.write_table(pa.table({"id": ["a", "b"]}), tmp_path / "a")
    assert "is ORC" in riffle.load(tmp_path / "a", "--encoding", "windows-1252", "--columns", "id")[0]["error"]
