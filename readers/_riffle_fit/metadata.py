"""The S3 metadata that leads from an offloaded object back to its item. It must match a load's, byte for byte."""

from __future__ import annotations

import hashlib

from riffle_reader import Item, Value

from .number import Number
from .packed import dynamodb_json

# S3 allows 2 KB for names and values together. This leaves room for the `x-amz-meta-` prefixes.
_MAX_BYTES = 1950
# Every other byte is escaped. That includes the space, as request signing collapses runs of spaces.
_UNESCAPED = frozenset(range(0x21, 0x7F)) - frozenset(b"%+?")


def naming_parent(table: str, key: Item) -> dict[str, str]:
    text = dynamodb_json({name: _canonical(value) for name, value in key.items()})
    escaped = "".join(chr(byte) if byte in _UNESCAPED else f"%{byte:02X}" for byte in text)
    if len(table) + len(escaped) <= _MAX_BYTES:
        return {"riffle-table": table, "riffle-key": escaped}
    return {"riffle-table": table, "riffle-key-sha256": hashlib.sha256(text).hexdigest()}


def _canonical(value: Value) -> Value:
    return {"N": Number.parse(value["N"]).canonical()} if "N" in value else value
