"""A model table that keeps its items, so that it can be scanned and deleted from."""

from __future__ import annotations

import bisect
import math
import time
from dataclasses import dataclass, field

from model import RESERVE_SECONDS, Item, Partition, Table, item_size

READ_UNITS_PER_SECOND = 3000
READ_UNIT_BYTES = 4096
PAGE_BYTES = 1 << 20

# An item's place in a scan: the hash of its partition key, and then its two keys.
Place = tuple[int, str, str]


@dataclass(frozen=True)
class Page:
    items: list[Item]
    is_last: bool
    read_units: int


@dataclass
class ReadableTable(Table):
    items: dict[Place, Item] = field(default_factory=dict)
    # The places in their order, until the next write.
    order: list[Place] | None = None
    read_busy_until: dict[Partition, float] = field(default_factory=dict)
    read_units: int = 0
    write_units: int = 0

    def place_of(self, item: Item) -> Place:
        return self.layout.position(item["pk"]["S"]), item["pk"]["S"], item["sk"]["S"]

    def put(self, item: Item) -> int:
        if units := super().put(item):
            self.items[self.place_of(item)] = item
            self.order = None
            self.write_units += units
        return units

    def delete(self, key: Item) -> int:
        """Costs what the item's put did. Nothing else writes to the table, so each condition holds."""
        place = self.place_of(key)
        if units := self.put(self.items[place]):
            del self.items[place], self.fingerprints[place[1:]]
        return units

    def scan(self, segment: int, segments: int, after: Item | None, limit: int) -> Page | None:
        """Gives nothing if the partition in which the page starts is throttled."""
        self.order = order = self.order or sorted(self.items)
        start, end = (bisect.bisect_left(order, ((cut << 32) // segments,)) for cut in (segment, segment + 1))
        if after:
            start = bisect.bisect_right(order, self.place_of(after))
        items = []
        size = 0
        for place in order[start : min(end, start + limit)]:
            items.append(self.items[place])
            size += item_size(items[-1])
            if size >= PAGE_BYTES:
                break
        units = max(1, math.ceil(size / READ_UNIT_BYTES))
        now = time.monotonic()
        for partition in self.layout.partitions_of(items[0]) if items else []:
            busy_until = max(now, self.read_busy_until.get(partition, now)) + units / READ_UNITS_PER_SECOND
            if busy_until > now + RESERVE_SECONDS:
                return None
            self.read_busy_until[partition] = busy_until
        self.read_units += units
        return Page(items, start + len(items) >= end, units)
