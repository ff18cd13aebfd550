"""What the function and the ledger ask of S3."""

from __future__ import annotations

import gzip
import json
import math
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from loopback import environment, running

import workloads
from model import Layout, Table
from process import measure
from server import TABLE, Json, Server, serving
from tables import heading, row

SMALL_ROWS = 10
SMALL_UPLOADS = 21
S3_SECONDS = 0.02
LOADS = 5000
GZIP_ROWS = 2_000_000
INVOCATIONS = 10
# The function stops two seconds before such a timeout.
SHORT_TIMEOUT, SECONDS_OF_WORK = 8, 6


@contextmanager
def function(programs: Path, **variables: str) -> Iterator[Server]:
    with serving(Table(Layout())) as server:
        lambda_variables = {
            "AWS_LAMBDA_RUNTIME_API": server.endpoint.removeprefix("http://"),
            "AWS_LAMBDA_FUNCTION_NAME": "riffle",
            "AWS_LAMBDA_FUNCTION_VERSION": "1",
            "AWS_LAMBDA_FUNCTION_MEMORY_SIZE": "1769",
            "RIFFLE_TABLE": TABLE,
            "RIFFLE_WORK_BUCKET": "work",
        }
        env = environment(server.endpoint) | lambda_variables | variables
        with running([str(programs / "riffle-lambda")], env=env, stdout=subprocess.DEVNULL):
            yield server


def upload(server: Server, key: str, body: bytes, version: str | None = None) -> Json:
    """Gives the event."""
    stored = server.objects.store(f"/uploads/{key}", body)
    event: Json = json.loads((Path(__file__).parent.parent / "events/messages.json").read_text())
    event["Records"][0]["s3"]["object"] |= {"key": key, "size": len(body), "eTag": stored.e_tag, "versionId": version}
    return event


def invoke(server: Server, event: Json, timeout: float = 60) -> Json:
    server.events.put((event, timeout))
    return server.answers.get(timeout=timeout + 60)


def load_small(server: Server, key: str, body: bytes, version: str | None = None) -> tuple[int, float]:
    """Gives the requests to S3, and the seconds."""
    event, requests_before, started = upload(server, key, body, version), server.objects.requests, time.monotonic()
    if invoke(server, event)["loads"][0]["status"] != "loaded":
        sys.exit(f"{key} was not loaded")
    return server.objects.requests - requests_before, time.monotonic() - started


def messages(folder: Path, rows: int) -> bytes:
    workloads.write_messages(folder / "messages.csv", workloads.one_row_each(rows, Layout()))
    return (folder / "messages.csv").read_bytes()


def small_uploads(programs: Path, folder: Path) -> None:
    body = messages(folder, SMALL_ROWS)
    heading(f"An upload of {SMALL_ROWS} rows", "S3 requests", "Milliseconds")
    with function(programs) as server:
        server.s3_seconds = S3_SECONDS
        for name, version in {"With versions": "1", "Without": None}.items():
            results = [load_small(server, f"{version}-{it}.csv", body, version) for it in range(SMALL_UPLOADS)]
            requests, seconds = (median(it) for it in zip(*results, strict=True))
            row(name, f"{requests:.0f}", f"{1000 * seconds:.0f}")


def status(programs: Path, folder: Path) -> None:
    body = messages(folder, 1)
    heading(f"`riffle status` among {LOADS:,} loads", "S3 requests")
    with function(programs) as server:
        server.s3_seconds = 0
        for number in range(LOADS):
            load_small(server, f"{number}.csv", body)
        for name, arguments in {"Of the oldest load's source": ["s3://uploads/0.csv"], "The latest 20": []}.items():
            server.objects.requests = 0
            measure([str(programs / "riffle"), "status", "--work-bucket", "work", *arguments], server.endpoint)
            row(name, f"{server.objects.requests}")


def stage(programs: Path, name: str, body: bytes, bytes_per_second: float, timeout: float) -> tuple[int, int, float]:
    """Gives the invocations, the bytes downloaded, and the seconds to the first write."""
    # With no scratch space the function stages from the start, as it does any large file.
    with function(programs, TMPDIR="/absent") as server:
        server.download_bytes_per_second = bytes_per_second
        event, invocations, started = upload(server, name, body), 0, time.monotonic()
        while not server.has_write.is_set():
            invocations += 1
            if invocations > 3 * INVOCATIONS:
                sys.exit(f"{name} was never staged")
            server.events.put((event, timeout))
            while server.answers.empty() and not server.has_write.wait(0.01):
                pass
            if not server.answers.empty():
                server.answers.get()
        return invocations, server.downloaded_bytes, time.monotonic() - started


def staging(programs: Path, folder: Path, runs: int) -> None:
    plain = messages(folder, GZIP_ROWS)
    files = {"a.csv": plain, "a.csv.gz": gzip.compress(plain, 6)}
    heading(f"The function stages {GZIP_ROWS:,} rows", "Invocations", "Downloaded, of the file's size", "Seconds")
    slow = len(files["a.csv.gz"]) / ((INVOCATIONS - 1) * SECONDS_OF_WORK)
    cases = {
        "CSV": ("a.csv", math.inf, 600),
        "gzip CSV": ("a.csv.gz", math.inf, 600),
        "gzip CSV, with a slow download and a short timeout": ("a.csv.gz", slow, SHORT_TIMEOUT),
    }
    for case, (name, speed, timeout) in cases.items():
        results = [stage(programs, name, files[name], speed, timeout) for _ in range(runs)]
        invocations, downloaded, seconds = (median(it) for it in zip(*results, strict=True))
        row(case, f"{invocations:.0f}", f"{downloaded / len(files[name]):.2f}", f"{seconds:.1f}")
