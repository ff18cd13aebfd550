"""A value as the bytes that are stored for it."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json

from riffle_reader import _COMMENT_START, _GZIP_WITH_COMMENT, _MARK, Value

_GZIP_LEVEL = 6
# No time, no extra flags, and an unknown operating system.
_GZIP_HEADER = _GZIP_WITH_COMMENT + b"\0\0\0\0\0\xff"
_CONTENT_TYPES = {"S": "text/plain; charset=utf-8", "B": "application/octet-stream"}


class Packed:
    """A value's payload, gzipped if that makes it smaller."""

    def __init__(self, value: Value) -> None:
        (self.kind,) = value
        payload = _payload(value)
        member = _gzip(payload, f"riffle:1:{self.kind}")
        self.payload_bytes = len(payload)
        self.sha256 = hashlib.sha256(payload).hexdigest()
        self.gzipped = len(member) < len(payload)
        self.body = member if self.gzipped else payload

    @property
    def content_type(self) -> str:
        return "application/gzip" if self.gzipped else _CONTENT_TYPES.get(self.kind, "application/json")

    def pointer(self, address: str) -> Value:
        fields = {
            _MARK: {"N": "1"},
            "type": {"S": self.kind},
            "encoding": {"S": "gzip" if self.gzipped else "identity"},
            "bytes": {"N": str(self.payload_bytes)},
            "sha256": {"S": self.sha256},
            "s3": {"S": address},
        }
        return {"M": fields}


def dynamodb_json(typed: Value) -> bytes:
    """A value or an item as a load writes it: compact, with names in the order of their UTF-8 bytes."""
    return json.dumps(typed, ensure_ascii=False, separators=(",", ":"), sort_keys=True, default=_base64).encode()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _payload(value: Value) -> bytes:
    if "S" in value:
        return str.encode(value["S"])
    return bytes(value["B"]) if "B" in value else dynamodb_json(value)


def _gzip(payload: bytes, comment: str) -> bytes:
    # The gzip module writes no comment, so its header is replaced.
    member = gzip.compress(payload, _GZIP_LEVEL)
    return b"".join([_GZIP_HEADER, comment.encode(), b"\0", memoryview(member)[_COMMENT_START:]])
