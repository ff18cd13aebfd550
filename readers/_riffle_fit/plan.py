"""Decides which attributes to change, and how, so that as few as possible are. A load decides in the same way."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from riffle_reader import _MARK, Value

from .packed import Packed
from .values import CONTAINER_BYTES, ELEMENT_BYTES, name_size

# Only a value of at least this size is compressed or offloaded by itself. Smaller ones can only be gathered.
_LARGE_BYTES = 4 << 10
# A reader makes a request for each offloaded value, so any more than this are gathered.
_MAX_OFFLOADED = 100


class Form(Enum):
    PLAIN = auto()
    COMPRESSED = auto()
    OFFLOADED = auto()


class Attribute:
    """An attribute that may be changed.

    `copies` is how many times it counts toward the limit: once, and once more for each local index that projects it.
    One that `stays_apart` is never gathered, as an index projects it by name.
    """

    def __init__(self, name: str, value: Value, size: int, copies: int, stays_apart: bool) -> None:
        self.name = name
        self.value = value
        self.plain_size = size
        self.copies = copies
        self.stays_apart = stays_apart
        self.form = Form.PLAIN
        self.size = size

    @cached_property
    def packed(self) -> Packed:
        return Packed(self.value)

    def weight(self) -> int:
        return (name_size(self.name) + self.size) * self.copies

    def make_plain(self) -> None:
        self.form = Form.PLAIN
        self.size = self.plain_size


@dataclass(frozen=True)
class Planner:
    # The forms that are allowed, in the order in which to try them.
    forms: tuple[Form, ...]
    pointer_size: Callable[[Packed], int]
    # How many times a gathered map would count toward the limit, or None if attributes may not be gathered.
    gathered_copies: int | None

    def plan(self, attributes: list[Attribute], room: int) -> list[Attribute] | None:
        """Chooses a form for each attribute. It gives None if they cannot be brought within `room` bytes."""
        if self._shrink(attributes, room):
            return attributes
        if self.gathered_copies is None:
            return None
        for smaller_than in (_LARGE_BYTES, math.inf):
            if _gather(attributes, smaller_than, self.gathered_copies) and self._shrink(attributes, room):
                return attributes
        return None

    def _shrink(self, attributes: list[Attribute], room: int) -> bool:
        for attribute in attributes:
            attribute.make_plain()
            # Readers recognise the gathered map only in a stored form.
            if attribute.name == _MARK and not any(self._change(attribute, form, math.inf) for form in self.forms):
                return False
        total = sum(attribute.weight() for attribute in attributes)
        offloaded = 0
        for form in self.forms:
            attributes.sort(key=lambda it: -it.size * it.copies)
            for attribute in attributes:
                if total <= room or offloaded == _MAX_OFFLOADED:
                    break
                before = attribute.weight()
                is_large = attribute.plain_size >= _LARGE_BYTES or attribute.name == _MARK
                if is_large and self._change(attribute, form, attribute.size):
                    total -= before - attribute.weight()
                    offloaded += form is Form.OFFLOADED
        if total > room:
            return False
        _undo_needless_compression(attributes, room - total)
        return True

    def _change(self, attribute: Attribute, form: Form, below: float) -> bool:
        """Gives the attribute this form, if that is possible and makes it smaller than `below`."""
        packed = attribute.packed
        if form is Form.COMPRESSED and not packed.gzipped:
            return False
        size = len(packed.body) if form is Form.COMPRESSED else self.pointer_size(packed)
        if size >= below:
            return False
        attribute.form = form
        attribute.size = size
        return True


def _undo_needless_compression(attributes: list[Attribute], spare: int) -> None:
    """Offloading one large value often leaves room for others to stay plain."""
    attributes.sort(key=lambda it: it.plain_size)
    for attribute in attributes:
        growth = (attribute.plain_size - attribute.size) * attribute.copies
        if attribute.form is Form.COMPRESSED and attribute.name != _MARK and growth <= spare:
            attribute.make_plain()
            spare -= growth


def _gather(attributes: list[Attribute], smaller_than: float, copies: int) -> bool:
    """Moves attributes into the gathered map, and says whether there were any to move."""

    def joins(attribute: Attribute) -> bool:
        return attribute.name != _MARK and attribute.plain_size < smaller_than and not attribute.stays_apart

    if not any(map(joins, attributes)):
        return False
    apart = []
    entries = {}
    size = CONTAINER_BYTES
    for attribute in attributes:
        if attribute.name == _MARK:
            entries.update(attribute.value["M"])
            size += attribute.plain_size - CONTAINER_BYTES
        elif joins(attribute):
            entries[attribute.name] = attribute.value
            size += ELEMENT_BYTES + name_size(attribute.name) + attribute.plain_size
        else:
            apart.append(attribute)
    attributes[:] = [*apart, Attribute(_MARK, {"M": entries}, size, copies, stays_apart=False)]
    return True
