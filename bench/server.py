"""Serves the model table on loopback, with as much of DynamoDB's and S3's protocols as loaders use."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from model import Table
from readable import ReadableTable

TABLE = "bench"
ROUND_TRIP_SECONDS = 0.01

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
        self.object_paths: set[str] = set()
        self.lock = threading.Lock()

    def answer(self, operation: str, request: Json) -> tuple[int, Json]:
        if operation == "BatchWriteItem":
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
        operation = self.headers["X-Amz-Target"].partition(".")[2]
        status, answer = self.server.answer(operation, json.loads(self.body()))
        self.reply(status, json.dumps(answer).encode())

    def do_PUT(self) -> None:
        self.body()
        self.server.object_paths.add(self.path)
        self.reply(200, b"")

    def do_DELETE(self) -> None:
        self.reply(204, b"")

    def do_GET(self) -> None:
        """A load that runs alone reads nothing from the work bucket but the list of other loads."""
        self.reply(200, b"<ListBucketResult></ListBucketResult>")

    def body(self) -> bytes:
        return self.rfile.read(int(self.headers["Content-Length"]))

    def reply(self, status: int, body: bytes) -> None:
        time.sleep(ROUND_TRIP_SECONDS)
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", '"any"')
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def serving(table: Table) -> Iterator[Server]:
    with Server(table) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
