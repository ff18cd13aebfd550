"""All three writers store each case of writer-vectors.json alike, and all three readers read what each stored."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from local_server import TESTS, addresses, from_json, to_json
from recipes import VECTORS, make_case, make_item, make_table, make_text
from riffle_reader import Reader
from riffle_writer import FitError, Writer

# These tests share what their fixtures have stored, so one process runs them all.
pytestmark = pytest.mark.xdist_group("writer-vectors")

CASES = {name: make_case(name) for name in VECTORS["cases"]}
REFUSED = [name for name, case in CASES.items() if "error" in case.recipe]
STORED = [name for name in CASES if name not in REFUSED]


def put_in_python(server):
    def put(case):
        table = f"{case.table}-py"
        try:
            item = Writer(server.dynamodb, server.s3, table, case.bucket).fit(case.item, case.keep)
        except FitError as error:
            return str(error)
        server.dynamodb.put_item(TableName=table, Item=item)
        return None

    return [put(case) for case in CASES.values()]


def put_in_node(server):
    jobs = [{"table": f"{it.table}-js", "bucket": it.bucket, "keep": it.keep, "item": it.item} for it in CASES.values()]
    answers = server.run("node", TESTS / "put-items.mjs", stdin="\n".join(map(to_json, jobs)))
    return [from_json(line) for line in answers.splitlines()]


def put_in_rust(server):
    program = Path(os.environ["RIFFLE"]).parent / "examples" / "fit"

    def put(case):
        command = [program, f"{case.table}-rs", case.bucket or "-", *case.keep]
        done = subprocess.run(command, input=to_json(case.item), env=server.environment, capture_output=True, text=True)
        assert done.returncode in (0, 1), done.stderr
        return done.stderr if done.returncode else None

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(put, CASES.values()))


# Each puts every case into tables that end in its own two letters, and gives each case's refusal or None.
WRITERS = {"py": put_in_python, "js": put_in_node, "rs": put_in_rust}


@dataclass(frozen=True)
class Written:
    writer: str
    refusals: dict
    # The items of each table, as they are stored.
    stored: dict
    # The same as each reader gives them, by reader.
    read: dict


@pytest.fixture(scope="module", params=WRITERS)
def written(request, server):
    writer = request.param
    tables = {table: f"{table}-{writer}" for table in VECTORS["tables"]}
    for table, name in tables.items():
        make_table(server, name, VECTORS["tables"][table])
    refusals = dict(zip(CASES, WRITERS[writer](server), strict=True))

    stored = {table: server.scan(name) for table, name in tables.items()}
    read = {"Python": {}, "Rust": {}, "Node": {}}
    for table, name in tables.items():
        reader = Reader(server.dynamodb, server.s3, name, list(VECTORS["tables"][table]["keys"]), ["work"])
        read["Python"][table] = [reader.restore(item) for item in stored[table]]
        read["Rust"][table] = server.read_in_rust(name)
        read["Node"][table] = server.read_in_node(name)
    return Written(writer, refusals, stored, read)


def find(tables, case):
    return next((item for item in tables[case.table] if all(item.get(it) == case.key[it] for it in case.key)), None)


def form_of(name, stored, given):
    if name not in stored:
        return "gathered"
    if stored[name] == given.get(name):
        return "unchanged"
    return "compressed" if "B" in stored[name] else "offloaded"


def expected_form(name, forms):
    return next((form for pattern, form in forms.items() if fnmatchcase(name, pattern)), "unchanged")


@pytest.mark.parametrize("name", STORED)
def test_each_attribute_has_its_form(written, name):
    case = CASES[name]
    assert written.refusals[name] is None
    stored = find(written.stored, case)
    forms = {it: form_of(it, stored, case.item | case.key) for it in case.item | stored}
    assert forms == {it: expected_form(it, case.recipe["forms"]) for it in forms}


@pytest.mark.parametrize("name", [name for name in STORED if "_riffle_deleted" not in CASES[name].item])
def test_every_reader_gives_the_item_back(written, name):
    case = CASES[name]
    expected = case.item | case.key | make_item(case.recipe.get("restored", {}))
    # A diff of such values would never finish.
    wrong = [reader for reader, tables in written.read.items() if find(tables, case) != expected]
    assert wrong == []


@pytest.mark.parametrize("name", [name for name in STORED if {"metadata", "content_type"} & CASES[name].recipe.keys()])
def test_an_object_is_as_a_load_would_store_it(server, written, name):
    case = CASES[name]
    table = f"{case.table}-{written.writer}"
    table_id = server.dynamodb.describe_table(TableName=table)["Table"].get("TableId", "none")
    (address,) = addresses([find(written.stored, case)])
    assert re.fullmatch(f"s3://work/values/app/{table}/{table_id}/[0-9a-f]{{32}}", address)

    head = server.s3.head_object(Bucket="work", Key=address.removeprefix("s3://work/"))
    if "content_type" in case.recipe:
        assert head["ContentType"] == case.recipe["content_type"]
    if "metadata" in case.recipe:
        metadata = {field: make_text(text) for field, text in case.recipe["metadata"].items()}
        assert head["Metadata"] == {"riffle-table": table} | metadata
    if "sha256" in case.recipe:
        assert find(written.stored, case)["v"]["M"]["sha256"] == {"S": case.recipe["sha256"]}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_item_is_refused(written, name):
    case = CASES[name]
    assert written.refusals[name]
    assert written.writer == "rs" or case.recipe["error"] in written.refusals[name]
    is_stored = find(written.stored, case) is not None
    assert not is_stored


def test_no_object_is_stored_for_a_refused_item(server, written):
    for table, items in written.stored.items():
        assert server.objects(f"values/app/{table}-{written.writer}/") == addresses(items)
