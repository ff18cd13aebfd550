"""`make check-aws`: deploys a release to a throwaway stack in your account, loads files, and removes everything."""

from __future__ import annotations

import argparse
import gzip
import json
import os
import random
import secrets
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError
from throwaway import STOP_SIGNALS, CheckFailed, ThrowawayStack, wait_for

COST = """It writes about 6,000 small items, stores under 30 MB for some minutes, and runs the function for about a
minute. At the prices of us-east-1 that costs under $0.10."""
PARAMETERS = {"RulesKey": "rules.toml", "AllowReads": "true", "AllowDeletes": "true"}
# No other may be set: some would point the checks at real data, or keep the stack from being removed.
SETTABLE = ["PermissionsBoundaryArn", "RolePath", "SubnetIds", "SecurityGroupIds", "TableKeyArn", "BucketKeyArn"]
RULES = """
[[rule]]
match = "nights/*"
delete_missing = true
allow_deletes = true
scope = "begins_with(pk, 'product#')"

[[rule]]
match = "wide/*"
memory = "512KiB"
fan_out = true
"""


def expect(what: str, found: object, expected: object) -> None:
    if found != expected:
        raise CheckFailed(f"{what}: expected {expected!r:.500}, found {found!r:.500}")


class Checks:
    def __init__(self, stack: ThrowawayStack, command: Path) -> None:
        self.stack = stack
        self.command = command

    def riffle(self, *arguments: str) -> str:
        command = [str(self.command), *arguments, "--stack", self.stack.name]
        # A variable such as RIFFLE_TABLE would point the command at real data.
        settings = {name: value for name, value in os.environ.items() if not name.startswith("RIFFLE_")}
        settings["AWS_REGION"] = self.stack.session.region_name
        result = subprocess.run(command, env=settings, capture_output=True, text=True)
        if result.returncode != 0:
            raise CheckFailed(f"riffle {arguments[0]} failed: {result.stderr}{result.stdout}")
        return result.stdout

    def load(self, key: str, body: bytes, status: str = "loaded") -> dict[str, Any]:
        """Uploads a file, and gives its report, which must have that status."""
        s3, uploads, work = self.stack.s3, self.stack.outputs["UploadBucket"], self.stack.outputs["WorkBucket"]
        s3.put_object(Bucket=uploads, Key=key, Body=body)

        def find_report() -> dict[str, Any] | None:
            for stored in s3.list_objects_v2(Bucket=work, Prefix="loads/").get("Contents", []):
                if stored["Key"].endswith("/report.json"):
                    report: dict[str, Any] = json.load(s3.get_object(Bucket=work, Key=stored["Key"])["Body"])
                    if report["source"] == f"s3://{uploads}/{key}" and report["status"] != "running":
                        return report
            return None

        report = wait_for(f"the report of {key}", find_report)
        expect(f"the load of {key}", (report["status"], report["error"]), (status, None))
        return report

    def values(self, prefix: str) -> dict[str, str]:
        """The attribute v of each item whose partition key starts so."""
        scan = self.stack.dynamodb.get_paginator("scan")
        pages = scan.paginate(TableName=self.stack.outputs["Table"], ConsistentRead=True)
        items = (item for page in pages for item in page["Items"])
        return {item["pk"]["S"]: item["v"]["S"] for item in items if item["pk"]["S"].startswith(prefix)}

    def an_upload_is_loaded(self) -> None:
        self.load("a b+é%20.csv.gz", gzip.compress("pk,sk,v\nplain#1,a,café\n".encode()))
        expect("the items", self.values("plain#"), {"plain#1": "café"})

    def large_values_come_back_whole(self) -> None:
        noise = random.Random(1).randbytes(600_000).hex()
        record = {"pk": "large", "sk": "a", "prose": "so it goes " * 90_000, "noise": noise}
        items = self.load("large.jsonl", json.dumps(record).encode())["items"]
        expect("compressed and offloaded items", (items["compressed"], items["offloaded"]), (1, 1))
        exported = [json.loads(line) for line in self.riffle("export").splitlines()]
        expect("the exported item", [item for item in exported if item["pk"] == "large"], [record])

    def a_bad_record_is_rejected(self) -> None:
        report = self.load("bad.csv", b"pk,sk,v\ngood#1,a,kept\n,a,keyless\n", "loaded_with_rejects")
        expect("the items", self.values("good#"), {"good#1": "kept"})
        expect("the rejects hold the record", "keyless" in self.riffle("rejects", report["id"]), True)

    def a_night_is_mirrored_and_undone(self) -> None:
        monday = {f"product#{number}": "old" for number in range(40)}
        tuesday = {f"product#{number}": "new" if number == 7 else "old" for number in range(2, 41)}
        self.load("nights/1.csv", as_csv(monday))
        report = self.load("nights/2.csv", as_csv(tuesday))
        expect("the changes", report["changes"], {"added": 1, "changed": 1, "unchanged": 37, "missing": 2})
        expect("the mirrored items", self.values("product#"), tuesday)
        self.riffle("undo", report["id"], "--allow-deletes")
        expect("the items after the undo", self.values("product#"), monday)

    def the_state_machine_shares_a_load_among_workers(self) -> None:
        rows = {f"wide#{number}": f"value {number}" for number in range(4000)}
        report = self.load("wide/a.csv", as_csv(rows))
        expect("it had several workers", report["workers"] > 1, True)
        expect("the items", self.values("wide#"), rows)
        states = self.stack.session.client("stepfunctions")

        def find_end() -> list[str]:
            executions = states.list_executions(stateMachineArn=self.stack.outputs["StateMachine"])["executions"]
            return [it["status"] for it in executions if it["name"].startswith(report["id"]) and "stopDate" in it]

        expect("the execution", wait_for("the execution to end", find_end), ["SUCCEEDED"])

    def run(self) -> bool:
        self.stack.s3.put_object(Bucket=self.stack.outputs["WorkBucket"], Key=PARAMETERS["RulesKey"], Body=RULES)
        has_passed = True
        for check in [
            self.an_upload_is_loaded,
            self.large_values_come_back_whole,
            self.a_bad_record_is_rejected,
            self.a_night_is_mirrored_and_undone,
            self.the_state_machine_shares_a_load_among_workers,
        ]:
            name = check.__name__.replace("_", " ")
            try:
                check()
                print(f"passed: {name}", flush=True)
            except CheckFailed as error:
                print(f"FAILED: {name}: {error}", flush=True)
                has_passed = False
        return has_passed


def as_csv(values: dict[str, str]) -> bytes:
    return ("pk,sk,v\n" + "".join(f"{key},a,{value}\n" for key, value in values.items())).encode()


def parameter(text: str) -> tuple[str, str]:
    name, _, value = text.partition("=")
    if name not in SETTABLE:
        raise argparse.ArgumentTypeError(f"only these can be set: {', '.join(SETTABLE)}")
    return name, value


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a release's folder, with riffle, template.yaml and function.zip")
    parser.add_argument("parameters", nargs="*", type=parameter, metavar="NAME=VALUE", help=", ".join(SETTABLE))
    parser.add_argument("--account", required=True, help="the account that the credentials must belong to")
    parser.add_argument("--region", required=True)
    parser.add_argument("--yes", action="store_true", help="do not ask before creating anything")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    session = boto3.Session(region_name=arguments.region)
    account = session.client("sts").get_caller_identity()["Account"]
    if account != arguments.account:
        sys.exit(f"the credentials are for account {account}, not {arguments.account}; nothing was created")

    stack = ThrowawayStack(session, f"riffle-check-{secrets.token_hex(5)}")
    print(f"This creates stack {stack.name} in account {account}, {arguments.region}, and removes it again.")
    print(COST, flush=True)
    if not arguments.yes and input("Go on? [y/N] ").strip().lower() not in ("y", "yes"):
        sys.exit("nothing was created")

    parameters = PARAMETERS | dict(arguments.parameters)
    # An emulator speaks plain HTTP.
    if stack.s3.meta.endpoint_url.startswith("https:"):
        parameters["DenyPlainHttp"] = "true"
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        stack.create(arguments.release, parameters)
        print("The stack is up.", flush=True)
        has_passed = Checks(stack, arguments.release.resolve() / "riffle").run()
    finally:
        left = stack.remove()
        print("\n".join(f"NOT REMOVED: {it}" for it in left) or "Everything was removed.", flush=True)
    sys.exit(0 if has_passed and not left else 1)


if __name__ == "__main__":
    try:
        main()
    except (CheckFailed, BotoCoreError, ClientError) as error:
        sys.exit(str(error))
    except (KeyboardInterrupt, EOFError):
        sys.exit("stopped")
