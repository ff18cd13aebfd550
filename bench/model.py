"""A table whose partitions throttle, which no emulator offers. It is a model, and not DynamoDB."""

from __future__ import annotations

import hashlib
import math
import secrets
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

UNITS_PER_SECOND = 1000
RESERVE_SECONDS = 1

Item = Mapping[str, Mapping[str, Any]]
Partition = tuple[str, int]


def value_size(value: Mapping[str, Any]) -> int:
    """Exact for the ASCII strings that make up the throttled workloads, and near enough for the rest."""
    ((kind, content),) = value.items()
    if kind == "M":
        return item_size(content)
    return len(content) * 3 // 4 if kind == "B" else len(content)


def item_size(item: Item) -> int:
    return sum(len(name) + value_size(value) for name, value in item.items())


def write_units(item: Item) -> int:
    return math.ceil(item_size(item) / 1024)


def fingerprint(item: Item) -> int:
    return hash(frozenset((name, str(value)) for name, value in item.items()))


@dataclass
class Layout:
    """Which partitions an item is written to. With no partitions, nothing is ever throttled."""

    partitions: int = 0
    index_key: str | None = None
    salt: bytes = field(default_factory=lambda: secrets.token_bytes(8))

    def position(self, key: str) -> int:
        return int.from_bytes(hashlib.blake2b(key.encode(), key=self.salt, digest_size=4).digest(), "big")

    def partitions_of(self, item: Item) -> list[Partition]:
        names = [name for name in ("pk", self.index_key) if name and self.partitions]
        return [(name, self.position(item[name]["S"]) * self.partitions >> 32) for name in names]

    def least_seconds(self, items: Iterable[Item]) -> float:
        """How long the busiest partition needs, which no loader can beat."""
        units: Counter[Partition] = Counter()
        for item in items:
            units.update(dict.fromkeys(self.partitions_of(item), write_units(item)))
        return max(units.values()) / UNITS_PER_SECOND - RESERVE_SECONDS


@dataclass
class Table:
    layout: Layout
    fingerprints: dict[tuple[str, str], int] = field(default_factory=dict)
    throttled: int = 0
    # When each partition will have worked off what it has taken.
    busy_until: dict[Partition, float] = field(default_factory=dict)

    def put(self, item: Item) -> int:
        """Gives the units consumed, which are none if a partition throttles the item."""
        now, units, partitions = time.monotonic(), write_units(item), self.layout.partitions_of(item)
        busy_until = {it: max(now, self.busy_until.get(it, now)) + units / UNITS_PER_SECOND for it in partitions}
        if any(moment > now + RESERVE_SECONDS for moment in busy_until.values()):
            self.throttled += 1
            return 0
        self.busy_until |= busy_until
        self.fingerprints[item["pk"]["S"], item["sk"]["S"]] = fingerprint(item)
        return units * max(1, len(partitions))

    def holds_exactly(self, items: Iterable[Item]) -> bool:
        return self.fingerprints == {(item["pk"]["S"], item["sk"]["S"]): fingerprint(item) for item in items}
