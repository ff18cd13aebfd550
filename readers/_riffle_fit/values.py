"""Measures typed values as DynamoDB does, and refuses those that it would.

DynamoDB never sees a value inside a payload, so only this check keeps out one that a reader could not give back.
Each error completes a sentence about an attribute.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .error import FitError
from .number import Number

CONTAINER_BYTES = 3
ELEMENT_BYTES = 1
_MAX_NAME_BYTES = 65_535
# The attribute itself is level 1.
_MAX_LEVELS = 32
_NOT_TYPED = 'is not a typed value such as {"S": "text"} or {"B": b"bytes"}; give a resource\'s item to fit_plain'


def item_size(sizes: Mapping[str, int]) -> int:
    """The size of an item whose values have these sizes."""
    return sum(name_size(name) + size for name, size in sizes.items())


def name_size(name: object) -> int:
    if not isinstance(name, str):
        raise FitError("has a name that is not a string, or holds one")
    size = _text_size(name)
    if not 1 <= size <= _MAX_NAME_BYTES:
        raise FitError(f"has a name that is empty or longer than {_MAX_NAME_BYTES} bytes, or holds one")
    return size


def check_level(level: int) -> None:
    if level > _MAX_LEVELS:
        raise FitError(f"is nested deeper than DynamoDB's {_MAX_LEVELS} levels")


def measure(value: object, level: int = 1) -> int:
    check_level(level)
    if not isinstance(value, dict) or len(value) != 1:
        raise FitError(_NOT_TYPED)
    ((kind, content),) = value.items()
    if kind in _SCALARS:
        return _SCALARS[kind](content)
    if (kind == "BOOL" and isinstance(content, bool)) or (kind == "NULL" and content is True):
        return 1
    if kind == "M" and isinstance(content, dict):
        entries = (name_size(name) + measure(entry, level + 1) for name, entry in content.items())
        return CONTAINER_BYTES + len(content) * ELEMENT_BYTES + sum(entries)
    if kind == "L" and isinstance(content, list | tuple):
        return CONTAINER_BYTES + len(content) * ELEMENT_BYTES + sum(measure(it, level + 1) for it in content)
    if kind in ("SS", "NS", "BS") and isinstance(content, list | tuple):
        return _set_size(kind[0], content)
    raise FitError(_NOT_TYPED)


def _set_size(kind: str, members: Sequence[Any]) -> int:
    if not members:
        raise FitError("holds an empty set, which DynamoDB refuses")
    size = sum(map(_SCALARS[kind], members))
    if len(set(map(_IDENTITIES[kind], members))) < len(members):
        raise FitError("holds a set with a repeated member")
    return size


def _text_size(text: object) -> int:
    if not isinstance(text, str):
        raise FitError(_NOT_TYPED)
    try:
        return len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError:
        raise FitError("holds text with a lone surrogate, which is not valid Unicode") from None


def _number_size(text: object) -> int:
    if not isinstance(text, str):
        raise FitError(_NOT_TYPED)
    return Number.parse(text).size()


def _binary_size(data: object) -> int:
    if not isinstance(data, bytes | bytearray):
        raise FitError(_NOT_TYPED)
    return len(data)


_SCALARS: dict[str, Callable[[object], int]] = {"S": _text_size, "N": _number_size, "B": _binary_size}
# What DynamoDB compares to tell two members of a set apart.
_IDENTITIES: dict[str, Callable[[Any], object]] = {"S": str.encode, "N": Number.parse, "B": bytes}
