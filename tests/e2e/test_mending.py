"""Rejects of a deployed stack, mended by the manual's commands."""

import os
import re
import subprocess
from pathlib import Path

from loopback import environment
from stack import Stack, create_table

RULES = """
[[rule]]
match = "orders/*.csv"
table = "orders"
type = { total = "N", paid = "BOOL" }
set = { id = "ORDER#{number}" }
drop = ["number"]
"""


def test_two_rejects_are_fetched_mended_and_uploaded(sam, endpoint, tmp_path):
    stack = Stack(sam, endpoint, "mended", "RulesKey=rules.toml", f"OtherTableArns={create_table(endpoint, 'orders')}")
    stack.s3.put_object(Bucket=stack.outputs["WorkBucket"], Key="rules.toml", Body=RULES)
    report = stack.load("orders/may.csv", "number,total,paid\n1,10,true\n2,twelve,true\n3,twelve,false\n")
    assert report["records"]["rejected"] == 2

    page = (Path(__file__).parents[2] / "docs/rejects.md").read_text()
    script = re.search(r"## In the function.*?```sh\n(.*?)```", page, re.DOTALL)[1]
    names = {"my-stack": "mended", "UPLOAD_BUCKET": stack.outputs["UploadBucket"], " ID ": f" {report['id']} "}
    for placeholder, name in names.items():
        script = script.replace(placeholder, name)
    tools = [Path(os.environ["RIFFLE"]).parent, Path(os.environ["RIFFLE_TOOLS"], "awscli/bin"), os.environ["PATH"]]
    variables = environment(endpoint) | {"PATH": os.pathsep.join(map(str, tools))}
    subprocess.run(["sh", "-ec", script], env=variables, cwd=tmp_path, check=True, timeout=400)

    assert sorted(stack.items("orders"), key=lambda item: item["id"]["S"]) == [
        {"id": {"S": f"ORDER#{number}"}, "total": {"N": total}, "paid": {"BOOL": paid}}
        for number, total, paid in [(1, "10", True), (2, "12", True), (3, "12", False)]
    ]
    assert stack.items(stack.outputs["Table"]) == []
