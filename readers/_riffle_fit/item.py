"""Refuses an item that the table would not take, or that a reader would misread or could not restore."""

from __future__ import annotations

from riffle_reader import _MAX_BYTES, Item, RestoreError, Value, _stored_type, is_part, is_tombstone

from .error import FitError, about
from .plan import Attribute
from .schema import Key, Schema
from .values import item_size, measure, name_size

MAX_ITEM_BYTES = 409_600
# The Rust reader parses at most this many JSON values in one payload.
_MAX_JSON_VALUES = 5_000_000
_RESERVED_PREFIX = "~riffle#"
# A tombstone has its version, its TTL and its mark.
_TOMBSTONE_ATTRIBUTES_BESIDE_KEY = 3
_TOMBSTONE_WITH_DATA = "attribute '_riffle_deleted' marks a deleted item, so readers would skip this data; remove it"
_PAST_READERS_LIMIT = f"the item's large values together pass the {_MAX_BYTES >> 20} MiB that a reader restores"


def check_item(item: Item, schema: Schema) -> tuple[dict[str, int], dict[str, int]]:
    """Gives the size of each value, and the payload's length for each that is in a stored form already."""
    sizes = {}
    stored = {}
    for name, value in item.items():
        try:
            name_size(name)
            sizes[name] = measure(value)
            if _stored_type(name, value) is not None:
                stored[name] = _payload_bytes(value)
        except (FitError, RestoreError) as error:
            raise about(name, error) from None
        if name in stored and name in schema.read_by_dynamodb:
            raise FitError(f"attribute {name!r} is read by DynamoDB, but looks like a value that Riffle stored")
    for key in schema.table_keys:
        if key.name not in item:
            raise FitError(f"the key {key.name!r} is missing")
    for key in schema.table_keys + schema.index_keys:
        if key.name in item:
            _check_key(key, item[key.name], sizes[key.name])
    _check_reserved(item, schema)
    check_payloads([], stored)
    return sizes, stored


def check_may_change(item: Item, sizes: dict[str, int]) -> None:
    """Refuses an item over the limit before any time goes into compressing it."""
    if is_tombstone(item):
        raise FitError(_TOMBSTONE_WITH_DATA)
    if item_size(sizes) > _MAX_BYTES + MAX_ITEM_BYTES:
        raise FitError(_PAST_READERS_LIMIT)


def check_payloads(changed: list[Attribute], stored_before: dict[str, int]) -> None:
    if sum(stored_before.values()) + sum(attribute.packed.payload_bytes for attribute in changed) > _MAX_BYTES:
        raise FitError(_PAST_READERS_LIMIT)
    for attribute in changed:
        if _json_values(attribute.value) > _MAX_JSON_VALUES:
            raise FitError(f"attribute {attribute.name!r} holds too many values for a reader; store it as text")


def _payload_bytes(form: Value) -> int:
    if "M" in form:
        return int(form["M"]["bytes"]["N"])
    # A gzip member ends with the length of its content.
    return int.from_bytes(form["B"][-4:], "little")


def _json_values(value: Value) -> int:
    """In DynamoDB JSON each value is two: its content, and the object that names its type."""
    ((kind, content),) = value.items()
    if kind in ("L", "M"):
        return 2 + sum(map(_json_values, content.values() if kind == "M" else content))
    return 2 + len(content) if kind in ("SS", "NS", "BS") else 2


def _check_key(key: Key, value: Value, size: int) -> None:
    (kind,) = value
    if kind != key.kind:
        cure = "; give a client's typed item to fit" if kind == "M" else ""
        raise FitError(f"the key {key.name!r} has type {kind}, and the table needs {key.kind}{cure}")
    if not 1 <= size <= key.max_bytes:
        raise FitError(f"the key {key.name!r} is {size} bytes long, and DynamoDB allows 1 to {key.max_bytes}")


def _check_reserved(item: Item, schema: Schema) -> None:
    if is_tombstone(item) and len(item) > len(schema.table_keys) + _TOMBSTONE_ATTRIBUTES_BESIDE_KEY:
        raise FitError(_TOMBSTONE_WITH_DATA)
    sort_key = item[schema.table_keys[1].name] if len(schema.table_keys) == 2 else {}
    sort_bytes = sort_key["S"].encode() if "S" in sort_key else sort_key.get("B", b"")
    if is_part(item) or sort_bytes.startswith(_RESERVED_PREFIX.encode()):
        raise FitError(
            f"a sort key that starts with {_RESERVED_PREFIX}, or an attribute _riffle_part, "
            "marks the parts of split values"
        )
