"""Reads back the values that Riffle compressed, offloaded, split or gathered (stored format 1).

Copy this file into your application. It needs boto3 and nothing else.

    reader = Reader(dynamodb, s3, table="posts", key_names=("pk", "sk"), buckets=["my-work-bucket"])
    item = reader.restore(dynamodb.get_item(TableName="posts", Key=key)["Item"])

SPDX-License-Identifier: MIT OR Apache-2.0
"""

from __future__ import annotations

import base64
import hashlib
import json
import re
import zlib
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer  # type: ignore[import-untyped, unused-ignore]

Value = dict[str, Any]
Item = dict[str, Value]

_MARK = "_riffle"
_PART = "_riffle_part"
_DELETED = "_riffle_deleted"
_TYPES = ("S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS")
_GZIP_WITH_COMMENT = b"\x1f\x8b\x08\x10"
_COMMENT_START = 10
_MAX_PARTS = 9999
_MALFORMED = "is marked as a value that Riffle stored, but is malformed"
_UNKNOWN_VERSION = "is in a stored format that this reader does not know"
_MISMATCH = "is damaged: it does not match its length and checksum"


class RestoreError(Exception):
    """A stored value cannot be trusted or reached. boto3's own errors pass through as they are."""


def is_part(item: Mapping[str, Any]) -> bool:
    """Whether an item from a query or a scan is only a piece of another item's value."""
    return _PART in item


def is_tombstone(item: Mapping[str, Any]) -> bool:
    """Whether an item only marks a delete, as `--tombstone` leaves it. Treat it as no item."""
    return _DELETED in item


@dataclass(frozen=True)
class Reader:
    """Restores the items of one table.

    `dynamodb` and `s3` are boto3 clients. `key_names` holds the partition key's name and any sort key's.
    Whoever can write to the table can forge a pointer, so pointers are followed only into `buckets`.
    `max_bytes` bounds the restored payloads of one item, together.
    """

    dynamodb: Any
    s3: Any
    table: str
    key_names: Sequence[str]
    buckets: Sequence[str] = ()
    max_bytes: int = 256 << 20

    def __post_init__(self) -> None:
        # A lone string would allow every bucket whose name is a part of it.
        if isinstance(self.buckets, str) or isinstance(self.key_names, str):
            raise TypeError("buckets and key_names are lists of names")

    def restore(self, item: Item) -> Item:
        """Takes and gives an item as a client does, with each value's type named."""
        restored, room = dict(item), self.max_bytes
        for name, value in item.items():
            try:
                stored = self._payload(value, item, room)
                if name == _MARK and (stored is None or stored[0] != "M"):
                    raise RestoreError(_MALFORMED)
                if stored is not None:
                    restored[name] = _value(*stored)
                    room -= len(stored[1])
            except RestoreError as error:
                raise RestoreError(f"attribute {name!r} {error}") from None
        gathered: Item = restored.pop(_MARK, {"M": {}})["M"]
        return gathered | restored

    def restore_plain(self, item: Mapping[str, Any]) -> dict[str, Any]:
        """Takes and gives an item as `boto3.resource("dynamodb").Table` does."""
        restored = self.restore(TypeSerializer().serialize(item)["M"])
        return {name: _plain(value) for name, value in restored.items()}

    def _payload(self, value: Value, parent: Item, room: int) -> tuple[str, bytes] | None:
        """The original's type and bytes, or None for an ordinary value."""
        if _MARK in value.get("M", {}):
            return self._follow(value["M"], parent, room)
        data = value.get("B", b"")
        if not data.startswith(_GZIP_WITH_COMMENT) or not data.startswith(b"riffle:", _COMMENT_START):
            return None
        if not data.startswith(b"riffle:1:", _COMMENT_START):
            raise RestoreError(_UNKNOWN_VERSION)
        kind = data[_COMMENT_START:32].removeprefix(b"riffle:1:").partition(b"\0")[0].decode("latin-1")
        if kind not in _TYPES:
            raise RestoreError(_MALFORMED)
        return kind, _inflate(data, room, f"inflates past the limit of {room} bytes")

    def _follow(self, pointer: Item, parent: Item, room: int) -> tuple[str, bytes]:
        if _count(pointer, _MARK) != 1:
            raise RestoreError(_UNKNOWN_VERSION)
        kind, length = _text(pointer, "type", "|".join(_TYPES)), _count(pointer, "bytes")
        encoding, sha256 = _text(pointer, "encoding", "gzip|identity"), _text(pointer, "sha256", "[0-9a-f]{64}")
        if length > room:
            raise RestoreError(f"is {length} bytes long, past the limit of {room} bytes")
        # Gzip makes what it cannot shrink slightly longer.
        longest = length + length // 100 + 1024
        body = self._object(pointer, longest) if "s3" in pointer else self._parts(pointer, parent, longest)
        payload = _inflate(body, length, _MISMATCH) if encoding == "gzip" else body
        if len(payload) != length or hashlib.sha256(payload).hexdigest() != sha256:
            raise RestoreError(_MISMATCH)
        return kind, payload

    def _object(self, pointer: Item, longest: int) -> bytes:
        bucket, _, key = _text(pointer, "s3", "s3://[^/]*/.*").removeprefix("s3://").partition("/")
        if bucket not in self.buckets:
            raise RestoreError(f"points into bucket {bucket!r}, which was not named as a work bucket")
        answer = self.s3.get_object(Bucket=bucket, Key=key)
        with closing(answer["Body"]) as body:
            if answer["ContentLength"] > longest:
                raise RestoreError(_MISMATCH)
            return bytes(body.read())

    def _parts(self, pointer: Item, parent: Item, longest: int) -> bytes:
        prefix, count = _text(pointer, "prefix", ".*"), _count(pointer, "parts")
        if not 1 <= count <= _MAX_PARTS:
            raise RestoreError(_MALFORMED)
        if len(self.key_names) != 2 or any(name not in parent for name in self.key_names):
            raise RestoreError("is split, and its parts cannot be found without the item's key")
        partition, sort = self.key_names
        body = bytearray()
        for number in range(1, count + 1):
            text = f"{prefix}{number:04}"
            key = {partition: parent[partition], sort: {"B": text.encode()} if "B" in parent[sort] else {"S": text}}
            part = self.dynamodb.get_item(TableName=self.table, Key=key, ConsistentRead=True).get("Item", {})
            if "B" not in part.get(_PART, {}):
                raise RestoreError("is split, and one of its parts is missing")
            body += part[_PART]["B"]
            if len(body) > longest:
                raise RestoreError(_MISMATCH)
        return bytes(body)


def _text(pointer: Item, name: str, pattern: str, kind: str = "S") -> str:
    text = pointer.get(name, {}).get(kind)
    if not isinstance(text, str) or not re.fullmatch(pattern, text, re.DOTALL):
        raise RestoreError(_MALFORMED)
    return text


def _count(pointer: Item, name: str) -> int:
    return int(_text(pointer, name, "[0-9]{1,15}", "N"))


def _inflate(data: bytes, limit: int, too_long: str) -> bytes:
    inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
    try:
        payload = inflater.decompress(data, limit + 1)
    except zlib.error:
        payload = b""
    if len(payload) > limit:
        raise RestoreError(too_long)
    if not inflater.eof or inflater.unused_data:
        raise RestoreError("is damaged: it is not one whole gzip member")
    return payload


def _value(kind: str, payload: bytes) -> Value:
    try:
        if kind in ("S", "B"):
            return {kind: payload.decode() if kind == "S" else payload}
        value = _with_binaries(json.loads(payload))
        if kind in value:
            return value
    except (ValueError, TypeError, AttributeError, RecursionError):
        pass
    raise RestoreError(f"is damaged: it holds no value of type {kind}")


def _with_binaries(value: Value) -> Value:
    """DynamoDB JSON has base64 where boto3 has bytes."""
    ((kind, content),) = value.items()
    if kind == "B":
        content = base64.b64decode(content)
    elif kind == "BS":
        content = [base64.b64decode(member) for member in content]
    elif kind == "L":
        content = [_with_binaries(element) for element in content]
    elif kind == "M":
        content = {name: _with_binaries(entry) for name, entry in content.items()}
    return {kind: content}


def _plain(value: Value) -> Any:
    """boto3 would refuse a number that is spelled with more than 38 digits, even if the rest are zeros."""
    ((kind, content),) = value.items()
    if kind == "N":
        return Decimal(content)
    if kind == "NS":
        return set(map(Decimal, content))
    if kind == "L":
        return [_plain(element) for element in content]
    if kind == "M":
        return {name: _plain(entry) for name, entry in content.items()}
    return TypeDeserializer().deserialize(value)
