"""Modes and prepared files, with what other programs write and take."""

import json
import os
import shlex

import botocore.session
import openpyxl
import pyarrow.parquet
import pytest
from botocore.validate import validate_parameters

ROWS = int(os.environ.get("MERGED_ROWS", "300"))


def test_two_columns_of_a_workbook_change_no_other_attribute(riffle, tmp_path):
    table = riffle.table()
    items = {f"k{row}": {"id": f"k{row}"} | {f"c{it}": f"{row}-{it}" for it in range(30)} for row in range(ROWS)}
    (tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, items.values())))
    riffle.run("load", tmp_path / "items.jsonl", "--table", table)

    for mode, extra in [("update", "mistyped"), ("merge", "new")]:
        book = openpyxl.Workbook(write_only=True)
        sheet = book.create_sheet()
        for row in [["id", "c3", "c17"], *([key, f"{mode} {key}", mode] for key in [*items, extra])]:
            sheet.append(row)
        book.save(tmp_path / "changes.xlsx")
        [report] = riffle.run("load", tmp_path / "changes.xlsx", "--table", table, "--mode", mode)
        assert report["records"]["rejected"] == (mode == "update")

        items |= {extra: {"id": extra}} if mode == "merge" else {}
        items = {key: item | {"c3": f"{mode} {key}", "c17": mode} for key, item in items.items()}
        stored = [{name: value["S"] for name, value in item.items()} for item in riffle.items(table)]
        assert {item["id"]: item for item in stored} == items


def test_the_later_of_two_parquet_timestamps_is_newer(riffle, tmp_path):
    times = pyarrow.array([0, 500_000, 120_500, 120_000], pyarrow.timestamp("us", "UTC"))
    pyarrow.parquet.write_table(pyarrow.table({"id": ["a", "a", "b", "b"], "at": times}), tmp_path / "a.parquet")
    _, items = riffle.load(tmp_path / "a.parquet", "--mode", "newer", "--version-attribute", "at")
    assert [items[key]["at"]["S"][17:] for key in "ab"] == ["00.500000000Z", "00.120500000Z"]


@pytest.mark.parametrize("version", [[], ["--version-attribute", "seq", "--type", "seq=N"]])
def test_dms_parquet_applies_its_full_load_first(riffle, tmp_path, version):
    full_load = {"seq": ["", "", ""], "id": ["a", "b", "c"], "n": [1, 1, 1]}
    changes = {
        "Op": ["U", "D", "I"],
        "seq": [f"2027{it:031}" for it in range(3)],
        "id": ["a", "b", "d"],
        "n": [2, None, 2],
    }
    pyarrow.parquet.write_table(pyarrow.table(full_load), tmp_path / "LOAD00000001.parquet")
    pyarrow.parquet.write_table(pyarrow.table(changes), tmp_path / "20270131-093000000.parquet")
    report, items = riffle.load(tmp_path, "--together", "--mode=changes", "--envelope=dms", "--allow-deletes", *version)
    assert (report["status"], report["warnings"]) == ("loaded", [])
    assert {key: (item["n"]["N"], "Op" in item) for key, item in items.items()} == {
        "a": ("2", False),
        "c": ("1", False),
        "d": ("2", False),
    }


@pytest.mark.parametrize(
    ("flags", "operation"), [(["--max-wcu", "2000"], "StartBulkPutItems"), (["--key", "id:S"], "ImportTable")]
)
def test_the_printed_command_fits_aws_own_model_of_the_call(riffle, tmp_path, flags, operation):
    (tmp_path / "a.csv").write_text("id\na\n")
    table = "absent" if "--key" in flags else riffle.table()
    [output] = riffle.run("prepare", tmp_path / "a.csv", "--table", table, "--to", f"s3://work/it's {table}/", *flags)
    _, _, name, *options = shlex.split(output["prepared"]["command"])

    def pascal(word):
        return word.title().replace("-", "")

    def value(text):
        return json.loads(text) if text[0] in "{0123456789" else text

    parameters = {pascal(flag): value(text) for flag, text in zip(options[::2], options[1::2], strict=True)}
    model = botocore.session.get_session().get_service_model("dynamodb").operation_model(operation)
    validate_parameters(parameters, model.input_shape)
    source = parameters.get("InputS3Configuration") or parameters["S3BucketSource"]
    listed = riffle.s3.list_objects_v2(Bucket=source["S3Bucket"], Prefix=source["S3KeyPrefix"])
    assert (pascal(name), listed["KeyCount"]) == (operation, 1)
