"""What a table's keys and indexes ask of an item."""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import Any

from .values import item_size

# AWS sizes an index's entry with this overhead, and does not say whether the limit counts it.
_ENTRY_OVERHEAD = 100
_MAX_KEY_BYTES = {"HASH": 2048, "RANGE": 1024}


@dataclass(frozen=True)
class Key:
    """An attribute that is part of the table's key or of an index's."""

    name: str
    kind: str
    max_bytes: int


@dataclass(frozen=True)
class LocalIndex:
    key_names: frozenset[str]
    # The names of all that the index holds, keys included. None stands for every attribute.
    projected: frozenset[str] | None

    def holds(self, item: Container[str]) -> bool:
        return all(name in item for name in self.key_names)

    def projects(self, name: str) -> bool:
        return self.projected is None or name in self.projected


@dataclass(frozen=True)
class Schema:
    table_id: str | None
    # The partition key, and then any sort key.
    table_keys: list[Key]
    index_keys: list[Key]
    local_indexes: list[LocalIndex]
    # The attributes that any index lists in its projection.
    included: frozenset[str]
    # The keys, and the attributes of vector indexes. They must be stored as they are.
    read_by_dynamodb: frozenset[str]

    @classmethod
    def of(cls, table: Mapping[str, Any]) -> Schema:
        """Reads what DescribeTable gives as `Table`."""
        kinds = {it["AttributeName"]: it["AttributeType"] for it in table["AttributeDefinitions"]}

        def keys_of(owner: Mapping[str, Any]) -> list[Key]:
            elements = sorted(owner["KeySchema"], key=lambda it: it["KeyType"] != "HASH")
            return [
                Key(it["AttributeName"], kinds[it["AttributeName"]], _MAX_KEY_BYTES[it["KeyType"]]) for it in elements
            ]

        local = table.get("LocalSecondaryIndexes", [])
        indexes = [*table.get("GlobalSecondaryIndexes", []), *local]
        table_keys = keys_of(table)
        index_keys = [key for index in indexes for key in keys_of(index)]
        key_names = [key.name for key in table_keys + index_keys]
        return cls(
            table_id=table.get("TableId"),
            table_keys=table_keys,
            index_keys=index_keys,
            local_indexes=[_local_index(index, table_keys + keys_of(index)) for index in local],
            included=frozenset(name for index in indexes for name in _listed(index)),
            read_by_dynamodb=frozenset(key_names + _vector_attributes(table)),
        )

    def limited_size(self, sizes: Mapping[str, int]) -> int:
        """What counts toward the limit for an item whose values have these sizes: itself, and its local entries."""
        total = item_size(sizes)
        for index in self.local_indexes:
            if index.holds(sizes):
                entry = {name: size for name, size in sizes.items() if index.projects(name)}
                total += item_size(entry) + _ENTRY_OVERHEAD
        return total

    def copies(self, item: Container[str], name: str) -> int:
        """How many times an attribute of the item counts in `limited_size`."""
        return 1 + sum(index.holds(item) and index.projects(name) for index in self.local_indexes)

    def is_included(self, name: str) -> bool:
        return name in self.included


def ttl_attribute_of(answer: Mapping[str, Any]) -> str | None:
    """Reads what DescribeTimeToLive gives."""
    description = answer.get("TimeToLiveDescription", {})
    is_off = description.get("TimeToLiveStatus") in ("DISABLED", "DISABLING")
    return None if is_off else description.get("AttributeName")


def _listed(index: Mapping[str, Any]) -> list[str]:
    return list(index.get("Projection", {}).get("NonKeyAttributes", []))


def _local_index(index: Mapping[str, Any], keys: list[Key]) -> LocalIndex:
    key_names = frozenset(key.name for key in keys)
    projects_all = "Projection" not in index or index["Projection"].get("ProjectionType") == "ALL"
    return LocalIndex(key_names, None if projects_all else key_names.union(_listed(index)))


def _vector_attributes(table: Mapping[str, Any]) -> list[str]:
    names = []
    for index in table.get("VectorIndexes", []):
        if "VectorAttribute" in index:
            names.append(index["VectorAttribute"]["AttributeName"])
        names.extend(element["AttributeName"] for element in index.get("SearchSchema", []))
    return names
