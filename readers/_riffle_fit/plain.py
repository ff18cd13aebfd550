"""Converts between the values of a boto3 resource and typed ones."""

from __future__ import annotations

from collections.abc import Mapping, Set
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import Binary, TypeDeserializer  # type: ignore[import-untyped, unused-ignore]
from riffle_reader import Item, Value

from .error import FitError, about
from .values import check_level


def typed_item(item: Mapping[str, Any]) -> Item:
    typed = {}
    for name, value in item.items():
        try:
            typed[name] = _typed(value, 1)
        except FitError as error:
            raise about(name, error) from None
    return typed


def plain_form(form: Value) -> Any:
    return TypeDeserializer().deserialize(form)


def _typed(value: Any, level: int) -> Value:
    """boto3's serializer would refuse a restored number that is spelled with more than 38 digits, zeros included."""
    check_level(level)
    if value is None:
        return {"NULL": True}
    if isinstance(value, bool):
        return {"BOOL": value}
    if isinstance(value, str):
        return {"S": value}
    if isinstance(value, int | Decimal):
        return {"N": str(Decimal(value))}
    if isinstance(value, bytes | bytearray | Binary):
        return {"B": value.value if isinstance(value, Binary) else value}
    if isinstance(value, Mapping):
        return {"M": {name: _typed(entry, level + 1) for name, entry in value.items()}}
    if isinstance(value, list | tuple):
        return {"L": [_typed(element, level + 1) for element in value]}
    if isinstance(value, Set):
        return _typed_set([_typed(member, level) for member in value])
    if isinstance(value, float):
        raise FitError("holds a float, which boto3 refuses; use a Decimal")
    raise FitError(f"holds a value of type {type(value).__name__}, which DynamoDB has no type for")


def _typed_set(members: list[Value]) -> Value:
    if not members:
        raise FitError("holds an empty set, which DynamoDB refuses")
    for kind in ("S", "N", "B"):
        if all(kind in member for member in members):
            # A Python set's order differs from run to run, and would change the payload's checksum.
            return {f"{kind}S": sorted(member[kind] for member in members)}
    raise FitError("holds a set that is not all strings, all numbers or all binaries")
