"""Serves the models on loopback, with as much of DynamoDB's, S3's and Lambda's protocols as loaders use."""

from __future__ import annotations

import json
import math
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from typing import Any

from model import Table
from objects import Answer, Objects
from readable import ReadableTable

TABLE = "bench"
ROUND_TRIP_SECONDS = 0.01
RUNTIME_API = "/2018-06-01/runtime/"
PIECE_BYTES = 64 << 10

Json = dict[str, Any]
THROTTLED = 400, {"__type": "ProvisionedThroughputExceededException", "message": "a partition is busy"}


def answer_to_single(units: int) -> tuple[int, Json]:
    return (200, {"ConsumedCapacity": {"TableName": TABLE, "CapacityUnits": units}}) if units else THROTTLED


class Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, table: Table) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.table = table
        self.has_write = threading.Event()
        self.objects = Objects()
        self.s3_seconds = ROUND_TRIP_SECONDS
        # How fast the upload bucket's objects are sent, and how many of their bytes have been.
        self.download_bytes_per_second = math.inf
        self.downloaded_bytes = 0
        # The events for the function, each with its timeout in seconds, and its answers.
        self.events: Queue[tuple[Json, float]] = Queue()
        self.answers: Queue[Json] = Queue()
        self.lock = threading.Lock()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A loader that is stopped, or has read enough, closes its connections."""
        if not isinstance(sys.exc_info()[1], ConnectionError | json.JSONDecodeError):
            super().handle_error(request, client_address)

    def answer(self, operation: str, request: Json) -> tuple[int, Json]:
        if operation == "BatchWriteItem":
            self.has_write.set()
            return self.write(request["RequestItems"][TABLE])
        if operation == "PutItem":
            return self.insert(request["Item"])
        if operation == "UpdateItem":
            return self.merge(request)
        if operation == "Scan" and isinstance(self.table, ReadableTable):
            return self.scan(self.table, request)
        if operation == "DeleteItem" and isinstance(self.table, ReadableTable):
            with self.lock:
                return answer_to_single(self.table.delete(request["Key"]))
        if operation == "DescribeTable":
            return 200, {"Table": self.description()}
        if operation == "DescribeTimeToLive":
            return 200, {"TimeToLiveDescription": {"TimeToLiveStatus": "DISABLED"}}
        return 400, {"__type": "UnknownOperationException"}

    def write(self, requests: list[Json]) -> tuple[int, Json]:
        with self.lock:
            units = [self.table.put(request["PutRequest"]["Item"]) for request in requests]
        if not any(units):
            return THROTTLED
        unprocessed = [request for request, consumed in zip(requests, units, strict=True) if not consumed]
        return 200, {
            "UnprocessedItems": {TABLE: unprocessed} if unprocessed else {},
            "ConsumedCapacity": [{"TableName": TABLE, "CapacityUnits": sum(units)}],
        }

    def insert(self, item: Json) -> tuple[int, Json]:
        """The benchmark's keys are all new, so each condition holds."""
        with self.lock:
            return answer_to_single(self.table.put(item))

    def scan(self, table: ReadableTable, request: Json) -> tuple[int, Json]:
        with self.lock:
            after = request.get("ExclusiveStartKey")
            page = table.scan(request["Segment"], request["TotalSegments"], after, request["Limit"])
        if page is None:
            return THROTTLED
        answer: Json = {"Items": page.items, "ConsumedCapacity": {"TableName": TABLE, "CapacityUnits": page.read_units}}
        if not page.is_last:
            answer["LastEvaluatedKey"] = {name: page.items[-1][name] for name in ("pk", "sk")}
        return 200, answer

    def merge(self, request: Json) -> tuple[int, Json]:
        names, values = request["ExpressionAttributeNames"], request["ExpressionAttributeValues"]
        clauses = (clause.split("=") for clause in request["UpdateExpression"].removeprefix("SET ").split(","))
        return self.insert(request["Key"] | {names[name]: values[value] for name, value in clauses})

    def description(self) -> Json:
        index_keys = [name for name in [self.table.layout.index_key] if name]
        return {
            "TableName": TABLE,
            "TableStatus": "ACTIVE",
            "BillingModeSummary": {"BillingMode": "PAY_PER_REQUEST"},
            "KeySchema": [{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
            "AttributeDefinitions": [{"AttributeName": it, "AttributeType": "S"} for it in ("pk", "sk", *index_keys)],
            "GlobalSecondaryIndexes": [
                {
                    "IndexName": f"by-{name}",
                    "KeySchema": [{"AttributeName": name, "KeyType": "HASH"}],
                    "Projection": {"ProjectionType": "ALL"},
                }
                for name in index_keys
            ],
        }


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def do_POST(self) -> None:
        request = json.loads(self.body())
        if self.path.startswith(RUNTIME_API):
            self.server.answers.put(request)
            return self.reply(Answer(202))
        status, answer = self.server.answer(self.headers["X-Amz-Target"].partition(".")[2], request)
        time.sleep(ROUND_TRIP_SECONDS)
        self.reply(Answer(status, json.dumps(answer).encode()))

    def do_GET(self) -> None:
        if not self.path.startswith(RUNTIME_API):
            return self.do_PUT()
        event, timeout = self.server.events.get()
        deadline = str(int(1000 * (time.time() + timeout)))
        headers = {"Lambda-Runtime-Aws-Request-Id": deadline, "Lambda-Runtime-Deadline-Ms": deadline}
        self.reply(Answer(200, json.dumps(event).encode(), headers))

    def do_PUT(self) -> None:
        """Takes any request to S3."""
        answer = self.server.objects.answer(self.command, self.path, self.headers, self.body())
        time.sleep(self.server.s3_seconds)
        self.reply(answer)

    do_DELETE = do_PUT

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers["Content-Length"] or 0))

    def reply(self, answer: Answer) -> None:
        self.send_response_only(answer.status)
        for name, value in (answer.headers | {"Content-Length": str(len(answer.body))}).items():
            self.send_header(name, value)
        self.end_headers()
        if not self.path.startswith("/uploads/"):
            self.wfile.write(answer.body)
            return
        for start in range(0, len(answer.body), PIECE_BYTES):
            sent = self.wfile.write(answer.body[start : start + PIECE_BYTES])
            self.server.downloaded_bytes += sent
            time.sleep(sent / self.server.download_bytes_per_second)


@contextmanager
def serving(table: Table) -> Iterator[Server]:
    with Server(table) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
