"""Reads back the values that Riffle compressed, offloaded, split or gathered (stored format 1).

Install ddb-riffle, or copy this file into your application. It needs boto3 and nothing else.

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
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import Binary, TypeDeserializer, TypeSerializer  # type: ignore[import-untyped, unused-ignore]
from botocore.exceptions import ClientError, ParamValidationError  # type: ignore[import-untyped, unused-ignore]

Value = dict[str, Any]
Item = dict[str, Value]

_MARK = "_riffle"
_PART = "_riffle_part"
_DELETED = "_riffle_deleted"
_TYPES = ("S", "N", "B", "BOOL", "NULL", "L", "M", "SS", "NS", "BS")
_GZIP_WITH_COMMENT = b"\x1f\x8b\x08\x10"
_COMMENT_START = 10
_MAX_PARTS = 9999
_MAX_BYTES = 256 << 20
_MALFORMED = "is marked as a value that Riffle stored, but is malformed"
_UNKNOWN_VERSION = "is in a stored format that this reader does not know"
_MISMATCH = "is damaged: it does not match its length and checksum"
_UNCLEAR_SHAPE = (
    "cannot tell whether this item is typed or plain; "
    "give a client's item to restore and a resource's to restore_plain, or include the table's key in it"
)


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

    `dynamodb` and `s3` are boto3 clients; a resource's `table.meta.client` will do.
    `key_names` holds the partition key's name and any sort key's.
    Whoever can write to the table can forge a pointer, so pointers are followed only into `buckets`.
    `max_bytes` bounds the restored payloads of one item, together.
    """

    dynamodb: Any
    s3: Any
    table: str
    key_names: Sequence[str]
    buckets: Sequence[str] = ()
    max_bytes: int = _MAX_BYTES

    def __post_init__(self) -> None:
        # A lone string would allow every bucket whose name is a part of it.
        if isinstance(self.buckets, str) or isinstance(self.key_names, str):
            raise TypeError("buckets and key_names are lists of names")

    def restore(self, item: Item) -> Item:
        """Takes and gives an item as a client does, with each value's type named.

        An item that is clearly a resource's is restored as by `restore_plain`.
        """
        return self._restore(item, expects_plain=False)

    def restore_plain(self, item: Mapping[str, Any]) -> dict[str, Any]:
        """Takes and gives an item as `boto3.resource("dynamodb").Table` does.

        An item that is clearly a client's is restored as by `restore`.
        """
        return self._restore(item, expects_plain=True)

    def _restore(self, item: Mapping[str, Any], expects_plain: bool) -> dict[str, Any]:
        if not _is_plain(item, self.key_names, expects_plain):
            return self._restore_typed(dict(item))
        restored = self._restore_typed(TypeSerializer().serialize(item)["M"])
        return {name: _plain(value) for name, value in restored.items()}

    def _restore_typed(self, item: Item) -> Item:
        restored, room = dict(item), self.max_bytes
        for name, value in item.items():
            try:
                kind = _stored_type(name, value)
                if kind is None:
                    continue
                if "M" in value:
                    payload = self._follow(value["M"], item, room)
                else:
                    payload = _inflate(value["B"], room, f"inflates past the limit of {room} bytes")
                restored[name] = _value(kind, payload)
                room -= len(payload)
            except RestoreError as error:
                raise RestoreError(f"attribute {name!r} {error}") from None
        gathered: Item = restored.pop(_MARK, {"M": {}})["M"]
        return gathered | restored

    def _follow(self, pointer: Item, parent: Item, room: int) -> bytes:
        length = _count(pointer, "bytes")
        if length > room:
            raise RestoreError(f"is {length} bytes long, past the limit of {room} bytes")
        # Gzip makes what it cannot shrink slightly longer.
        longest = length + length // 100 + 1024
        body = self._object(pointer, longest) if "s3" in pointer else self._parts(pointer, parent, longest)
        payload = _inflate(body, length, _MISMATCH) if pointer["encoding"]["S"] == "gzip" else body
        if len(payload) != length or hashlib.sha256(payload).hexdigest() != pointer["sha256"]["S"]:
            raise RestoreError(_MISMATCH)
        return payload

    def _object(self, pointer: Item, longest: int) -> bytes:
        bucket, _, key = pointer["s3"]["S"].removeprefix("s3://").partition("/")
        if bucket not in self.buckets:
            raise RestoreError(f"points into bucket {bucket!r}, which was not named as a work bucket")
        answer = self.s3.get_object(Bucket=bucket, Key=key)
        with closing(answer["Body"]) as body:
            if answer["ContentLength"] > longest:
                raise RestoreError(_MISMATCH)
            return bytes(body.read())

    def _parts(self, pointer: Item, parent: Item, longest: int) -> bytes:
        if len(self.key_names) != 2 or any(name not in parent for name in self.key_names):
            raise RestoreError("is split, and its parts cannot be found without the item's key")
        partition, sort = self.key_names
        keys = []
        for number in range(1, _count(pointer, "parts") + 1):
            text = f"{pointer['prefix']['S']}{number:04}"
            sort_value = {"B": text.encode()} if "B" in parent[sort] else {"S": text}
            keys.append({partition: parent[partition], sort: sort_value})
        body = bytearray()
        for part in self._get_each(keys):
            if "B" not in part.get(_PART, {}):
                raise RestoreError("is split, and one of its parts is missing")
            body += part[_PART]["B"]
            if len(body) > longest:
                raise RestoreError(_MISMATCH)
        return bytes(body)

    def _get_each(self, keys: list[Item]) -> Iterator[Item]:
        """The item under each key, or an empty one, through either kind of client."""
        get = self._get
        try:
            first = get(keys[0])
        except ClientError as refusal:
            # boto3 has no public way to tell a resource's client. It sends a typed key as a map, which is refused.
            if refusal.response.get("Error", {}).get("Code") != "ValidationException":
                raise
            get = self._get_through_resource
            try:
                first = get(keys[0])
            except ParamValidationError:
                raise refusal from None
        yield first
        yield from map(get, keys[1:])

    def _get(self, key: Mapping[str, Any]) -> dict[str, Any]:
        return dict(self.dynamodb.get_item(TableName=self.table, Key=key, ConsistentRead=True).get("Item", {}))

    def _get_through_resource(self, key: Mapping[str, Any]) -> dict[str, Any]:
        # Bytes stay bytes: a client that is no resource's fails with a TypeError as it describes a Binary.
        found = self._get({name: value["B"] if "B" in value else _plain(value) for name, value in key.items()})
        return dict(TypeSerializer().serialize(found)["M"])


def _is_plain(item: Mapping[str, Any], key_names: Sequence[str], expects_plain: bool) -> bool:
    """Whether an item is a resource's. Its key tells: a plain map can look like a typed value, but no key is a map."""
    keys = [item[name] for name in key_names if name in item]
    if keys:
        is_typed = _looks_typed(keys[0])
        if is_typed and any(map(_is_marked, item.values())):
            raise RestoreError(_UNCLEAR_SHAPE)
        return not is_typed
    if not expects_plain and all(map(_looks_typed, item.values())):
        return False
    typed_looking = filter(_looks_typed, item.values())
    if any(_is_marked(value.get("M", value.get("B"))) for value in typed_looking):
        raise RestoreError(_UNCLEAR_SHAPE)
    return True


def _looks_typed(value: Any) -> bool:
    return isinstance(value, Mapping) and len(value) == 1 and next(iter(value)) in _TYPES


def _is_marked(content: Any) -> bool:
    """Whether a map has a pointer's mark, or a binary that of a compressed value."""
    if isinstance(content, Mapping):
        return _MARK in content
    data = content.value if isinstance(content, Binary) else content
    return isinstance(data, bytes | bytearray) and _is_compressed(data)


def _is_compressed(data: bytes | bytearray) -> bool:
    return data.startswith(_GZIP_WITH_COMMENT) and data.startswith(b"riffle:", _COMMENT_START)


def _stored_type(name: str, value: Value) -> str | None:
    """The original's type, or None for an ordinary value. It refuses a stored form that is not well formed."""
    kind = None
    if _MARK in value.get("M", {}):
        kind = _pointer_type(value["M"])
    elif _is_compressed(value.get("B", b"")):
        kind = _compressed_type(value["B"])
    if name == _MARK and kind != "M":
        raise RestoreError(_MALFORMED)
    return kind


def _compressed_type(data: bytes) -> str:
    if not data.startswith(b"riffle:1:", _COMMENT_START):
        raise RestoreError(_UNKNOWN_VERSION)
    kind = data[_COMMENT_START:32].removeprefix(b"riffle:1:").partition(b"\0")[0].decode("latin-1")
    if kind not in _TYPES:
        raise RestoreError(_MALFORMED)
    return kind


def _pointer_type(pointer: Item) -> str:
    """Checks every field of a pointer, and gives the original's type."""
    if _count(pointer, _MARK) != 1:
        raise RestoreError(_UNKNOWN_VERSION)
    _count(pointer, "bytes")
    _text(pointer, "encoding", "gzip|identity")
    _text(pointer, "sha256", "[0-9a-f]{64}")
    if "s3" in pointer:
        _text(pointer, "s3", "s3://[^/]*/.*")
    else:
        _text(pointer, "prefix", ".*")
        if not 1 <= _count(pointer, "parts") <= _MAX_PARTS:
            raise RestoreError(_MALFORMED)
    return _text(pointer, "type", "|".join(_TYPES))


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
