"""What Postgres's COPY writes."""

import random

import awkward
import psycopg
import pytest
from boto3.dynamodb.types import TypeDeserializer
from servers import database


@pytest.fixture(scope="module")
def postgres():
    with database(
        lambda folder: ["initdb", folder / "data", "--username=test", "--auth=trust", "-EUTF8", "--no-locale", "-N"],
        lambda folder, port: ["postgres", "-D", folder / "data", "-h", "127.0.0.1", "-p", str(port), "-k", ""],
        lambda port: psycopg.connect(host="127.0.0.1", port=port, user="test", dbname="postgres", autocommit=True),
        psycopg.OperationalError,
    ) as (connection, _):
        yield connection


def dump(postgres, path, columns, rows, options):
    postgres.execute(f"DROP TABLE IF EXISTS t; CREATE TABLE t ({', '.join(columns)})")
    postgres.cursor().executemany(f"INSERT INTO t VALUES ({', '.join(['%s'] * len(columns))})", rows)
    with postgres.cursor().copy(f"COPY t TO STDOUT ({options})") as copy:
        path.write_bytes(b"".join(copy))
    return path


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ("FORMAT text", []),
        ("FORMAT text, HEADER", []),
        ("DELIMITER '|'", ["--delimiter", "|"]),
        ("NULL '\\-'", ["--null", "\\-"]),
    ],
)
def test_awkward_values_come_back_from_text(riffle, postgres, tmp_path, options, flags):
    rows = awkward.rows(options)
    path = dump(postgres, tmp_path / "dump", [f"{name} text" for name in awkward.COLUMNS], rows, options)
    awkward.assert_loads(riffle, path, rows, "--dialect", "postgres", *flags)
    awkward.assert_named(riffle, path, "postgres")


def test_awkward_values_come_back_from_csv_with_no_dialect(riffle, postgres, tmp_path):
    # CSV's reader takes a mark at the start of a row for that of a joined file.
    rows = awkward.rows("csv", without="\ufeff")
    columns = [f"{name} text" for name in awkward.COLUMNS]
    path = dump(postgres, tmp_path / "a.csv", columns, rows, "FORMAT csv, HEADER, NULL 'NULL'")
    awkward.assert_loads(riffle, path, rows, "--null", "NULL", keeps_empty=False)


@pytest.mark.parametrize(("options", "flags"), [("HEADER", ["--dialect", "postgres"]), ("FORMAT csv, HEADER", [])])
def test_booleans_and_arrays_take_their_types(riffle, postgres, tmp_path, options, flags):
    pick = random.Random(options)

    def row(number):
        texts = [awkward.text(pick) for _ in range(pick.randrange(1, 5))]
        return [str(number), pick.random() < 0.5, [*texts, None][pick.randrange(4) :], sorted(set(texts))]

    rows = [row(number) for number in range(200)]
    path = dump(postgres, tmp_path / "dump", ["id text", "ok boolean", "l text[]", "ss text[]"], rows, options)
    _, items = riffle.load(path, "--type", "ok=BOOL", "--type", "l=L", "--type", "ss=SS", *flags)
    for item in items.values():
        item["ss"]["SS"].sort()
    assert items == {
        key: {
            "ok": {"BOOL": ok},
            "l": {"L": [{"NULL": True} if it is None else {"S": it} for it in elements]},
            "ss": {"SS": members},
        }
        for key, ok, elements, members in rows
    }


SHOP = """
    SET TIME ZONE 'Europe/Oslo';
    CREATE TABLE customers AS
        SELECT ' Customer' || n || '@Example.COM' AS email, E'Name\t' || n AS name, nullif(n % 5, 0) > 1 AS active
        FROM generate_series(1, 60) AS n;
    CREATE TABLE orders AS
        SELECT n AS id, 'CUSTOMER' || n % 60 + 1 || '@example.com' AS email, (n * 7.31)::numeric(9, 2) AS price,
            (ARRAY['open', 'sent', 'cancelled'])[n % 3 + 1] AS status,
            timestamptz '2026-01-01' + n * interval '29 hours 0.25 seconds' AS placed_at
        FROM generate_series(1, 300) AS n;
"""
RULES = """
[[rule]]
match = "customers.*"
where = "active"
drop = ["email", "active"]
set = { pk = "USER#{=lower(trim(email))}", sk = "PROFILE" }

[[rule]]
match = "orders.*"
where = "status IN ('open', 'sent')"
drop = ["id", "email", "price", "status", "placed_at"]

[rule.set]
pk = "USER#{=lower(trim(email))}"
sk = "ORDER#{=format_time(placed_at, '%Y-%m-%d')}#{id:06}"
g1pk = "OPEN#{=CASE WHEN status = 'open' THEN shard(id, 10) END}"
cents = "{=price * 100}"
expires = "{=epoch(placed_at) + 90 * 86400}"
"""
# What a SQL job in front of Riffle would have computed.
JOB = """
    SELECT json_build_object('pk', 'USER#' || lower(trim(email)), 'sk', 'PROFILE', 'name', name)
    FROM customers WHERE active
    UNION ALL
    SELECT json_strip_nulls(json_build_object(
        'pk', 'USER#' || lower(email),
        'sk', 'ORDER#' || to_char(placed_at AT TIME ZONE 'UTC', 'YYYY-MM-DD') || '#' || lpad(id::text, 6, '0'),
        'g1pk', CASE WHEN status = 'open'
            THEN 'OPEN#' || ('x' || left(encode(sha256(id::text::bytea), 'hex'), 8))::bit(32)::bigint % 10 END,
        'cents', (price * 100)::bigint,
        'expires', floor(extract(epoch FROM placed_at)) + 90 * 86400))
    FROM orders WHERE status <> 'cancelled'
"""


def test_customers_and_orders_become_a_single_table_design_by_one_rules_file(riffle, postgres, tmp_path):
    postgres.execute(SHOP)
    for name in ["customers", "orders"]:
        with postgres.cursor().copy(f"COPY {name} TO STDOUT (FORMAT csv, HEADER)") as copy:
            (tmp_path / f"{name}.csv").write_bytes(b"".join(copy))
    (tmp_path / "rules.toml").write_text(RULES)
    table = riffle.table("pk:S,sk:S", ttl="expires", index="g1pk")
    reports = riffle.run("load", tmp_path, "--config", tmp_path / "rules.toml", "--table", table)
    assert [(it["status"], it["records"]["skipped"]) for it in reports] == [("loaded", 24), ("loaded", 100)]

    def by_key(items):
        return {(item["pk"], item["sk"]): item for item in items}

    stored = by_key(TypeDeserializer().deserialize({"M": item}) for item in riffle.items(table))
    assert stored == by_key(item for (item,) in postgres.execute(JOB))
    assert riffle.dynamodb.scan(TableName=table, IndexName="g1pk", Select="COUNT")["Count"] == 100
