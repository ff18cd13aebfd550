"""Each package works when installed from its artefact, and each reader's file when copied alone."""

import hashlib
import shutil
import sys
import tarfile
import zipfile

import pytest
from local_server import TESTS, noise

# These tests share what their fixtures have stored, so one process runs them all.
pytestmark = pytest.mark.xdist_group("packages")

READERS = TESTS.parent
IMAGE = noise("image", 600_000)
DIGEST = hashlib.sha256(IMAGE).hexdigest()

PYTHON_READS = """
import hashlib, os, sys
sys.path.insert(0, os.getcwd())
import boto3, riffle_reader
assert riffle_reader.__file__.startswith(os.getcwd())
dynamodb, s3 = boto3.client("dynamodb"), boto3.client("s3")
reader = riffle_reader.Reader(dynamodb, s3, "packaged", ["pk", "sk"], ["work"])
item = reader.restore(dynamodb.get_item(TableName="packaged", Key={"pk": {"S": "a"}, "sk": {"S": "b"}})["Item"])
print(hashlib.sha256(item["image"]["B"]).hexdigest())
"""
PYTHON_WRITES = """
from riffle_writer import Writer
fitted = Writer(dynamodb, s3, "packaged", "work").fit(item)
print(fitted != item and reader.restore(fitted) == item)
"""
NODE_READS = """
import { createHash } from "node:crypto";
import { dynamodb, s3 } from "./clients.mjs";
const options = { dynamodb, s3, table: "packaged", keyNames: ["pk", "sk"], buckets: ["work"] };
const { Item } = await dynamodb.getItem({ TableName: "packaged", Key: { pk: { S: "a" }, sk: { S: "b" } } });
const item = await restore(Item, options);
console.log(createHash("sha256").update(item.image.B).digest("hex"));
"""
NODE_WRITES = """
const fitted = await new Writer({ dynamodb, s3, table: "packaged", bucket: "work" }).fit(item);
console.log("M" in fitted.image && item.image.B.equals((await restore(fitted, options)).image.B));
"""


@pytest.fixture(scope="module", autouse=True)
def loaded(server):
    server.create_table("packaged")
    server.load("packaged", [{"pk": {"S": "a"}, "sk": {"S": "b"}, "image": {"B": IMAGE}}])


@pytest.fixture(scope="module")
def packages(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packages")
    server.run(sys.executable, READERS / "make_packages.py", folder)
    return folder


def run_python(server, folder, program):
    # With -I, nothing in the environment can lead to the checkout.
    return server.run(sys.executable, "-I", "-c", program, cwd=folder).split()


def run_node(server, folder, program):
    for stand_in in ("clients.mjs", "wire.mjs"):
        shutil.copy(TESTS / stand_in, folder)
    return server.run("node", "--input-type=module", stdin=program, cwd=folder).split()


def test_the_python_reader_works_alone(server, tmp_path):
    shutil.copy(READERS / "riffle_reader.py", tmp_path)
    assert run_python(server, tmp_path, PYTHON_READS) == [DIGEST]


def test_the_node_reader_works_alone(server, tmp_path):
    shutil.copy(READERS / "riffle-reader.mjs", tmp_path)
    assert run_node(server, tmp_path, 'import { restore } from "./riffle-reader.mjs";' + NODE_READS) == [DIGEST]


def test_the_wheel_reads_and_writes(server, packages, tmp_path):
    wheel = packages / "ddb_riffle-0.1.0-py3-none-any.whl"
    server.run(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--target", tmp_path, wheel)
    assert run_python(server, tmp_path, PYTHON_READS + PYTHON_WRITES) == [DIGEST, "True"]

    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
        metadata = archive.read("ddb_riffle-0.1.0.dist-info/METADATA").decode().splitlines()
    assert {"riffle_reader/py.typed", "riffle_writer/py.typed", "_riffle_fit/py.typed"} <= names
    assert [line for line in metadata if line.startswith("Requires-Dist")] == ["Requires-Dist: boto3"]
    assert {"License-File: LICENSE-APACHE", "License-File: LICENSE-MIT"} <= set(metadata)


def test_the_tarball_reads_and_writes(server, packages, tmp_path):
    tarball = packages / "ddb-riffle-0.1.0.tgz"
    (tmp_path / "package.json").write_text("{}")
    server.run("npm", "install", "--offline", "--no-audit", "--cache", tmp_path / "cache", tarball, cwd=tmp_path)
    program = 'import { Writer, restore } from "ddb-riffle";' + NODE_READS + NODE_WRITES
    assert run_node(server, tmp_path, program) == [DIGEST, "true"]

    with tarfile.open(tarball) as archive:
        assert {"package/LICENSE-APACHE", "package/LICENSE-MIT", "package/README.md"} <= set(archive.getnames())
