"""Brings an item under DynamoDB's size limit in stored format 1, as a load with `--oversize auto` does.

    writer = Writer(dynamodb, s3, table="posts", bucket="my-work-bucket")
    dynamodb.put_item(TableName="posts", Item=writer.fit(item))

SPDX-License-Identifier: MIT OR Apache-2.0
"""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from _riffle_fit.error import FitError
from _riffle_fit.item import MAX_ITEM_BYTES, check_item, check_may_change, check_payloads
from _riffle_fit.metadata import naming_parent
from _riffle_fit.plain import plain_form, typed_item
from _riffle_fit.plan import Attribute, Form, Planner
from _riffle_fit.schema import Schema, ttl_attribute_of
from _riffle_fit.values import item_size, measure
from riffle_reader import _MARK, Item, Value

__all__ = ["FitError", "Writer"]

_ID_BYTES = 16


class Writer:
    """Fits the items of one table. It stores objects in S3, and leaves putting the item to the caller.

    `dynamodb` and `s3` are boto3 clients; a resource's `table.meta.client` will do. With no `bucket` it only
    compresses. It describes the table once, so make a new writer after a change to the table's indexes or TTL.
    """

    def __init__(self, dynamodb: Any, s3: Any, table: str, bucket: str | None = None) -> None:
        self._dynamodb = dynamodb
        self._s3 = s3
        self._table = table
        self._bucket = bucket

    def fit(self, item: Item, keep: Iterable[str] = ()) -> Item:
        """Takes and gives an item as a client does. The attributes named in `keep` are never changed."""
        untouched, stored = self._fit(item, keep)
        return {name: item[name] for name in untouched} | stored

    def fit_plain(self, item: Mapping[str, Any], keep: Iterable[str] = ()) -> dict[str, Any]:
        """Takes and gives an item as `boto3.resource("dynamodb").Table` does."""
        untouched, stored = self._fit(typed_item(item), keep)
        return {name: item[name] for name in untouched} | {name: plain_form(form) for name, form in stored.items()}

    @cached_property
    def _schema(self) -> Schema:
        return Schema.of(self._dynamodb.describe_table(TableName=self._table)["Table"])

    @cached_property
    def _ttl_attribute(self) -> str | None:
        return ttl_attribute_of(self._dynamodb.describe_time_to_live(TableName=self._table))

    def _fit(self, item: Item, keep: Iterable[str]) -> tuple[list[str], Item]:
        """The names of the attributes that stay as they are, and the stored forms that replace the others."""
        if isinstance(keep, str):
            raise TypeError("keep is a list of names")
        sizes, stored_before = check_item(item, self._schema)
        if self._schema.limited_size(sizes) <= MAX_ITEM_BYTES:
            return list(item), {}
        check_may_change(item, sizes)

        fixed = {*keep, *stored_before, *self._schema.read_by_dynamodb}
        if self._ttl_attribute is not None:
            fixed.add(self._ttl_attribute)
        planned = self._plan(item, sizes, fixed)
        changed = [attribute for attribute in planned if attribute.form is not Form.PLAIN]
        check_payloads(changed, stored_before)

        # Nothing is refused from here on, so a refused item leaves no object behind.
        stored = {attribute.name: self._store(attribute, item) for attribute in changed}
        untouched = fixed | {attribute.name for attribute in planned if attribute.form is Form.PLAIN}
        return [name for name in item if name in untouched], stored

    def _plan(self, item: Item, sizes: dict[str, int], fixed: set[str]) -> list[Attribute]:
        schema = self._schema
        room = MAX_ITEM_BYTES - schema.limited_size({name: size for name, size in sizes.items() if name in fixed})
        if room < 0:
            raise self._too_large(sizes, "the attributes that are never changed exceed that alone")
        attributes = [
            Attribute(name, item[name], sizes[name], schema.copies(item, name), schema.is_included(name))
            for name in sorted(item.keys() - fixed)
        ]
        address = self._address(self._new_key())
        planner = Planner(
            forms=(Form.COMPRESSED, Form.OFFLOADED) if self._bucket else (Form.COMPRESSED,),
            pointer_size=lambda packed: measure(packed.pointer(address)),
            gathered_copies=None if _MARK in item else schema.copies(item, _MARK),
        )
        planned = planner.plan(attributes, room)
        if planned is not None:
            return planned
        if not self._bucket:
            raise self._too_large(sizes, "compression is not enough, so give the writer a bucket to offload to")
        if _MARK in item:
            raise self._too_large(sizes, "it has gathered attributes already, so restore it first")
        raise self._too_large(sizes, "the attributes that are never changed leave too little room")

    def _store(self, attribute: Attribute, parent: Item) -> Value:
        packed = attribute.packed
        if attribute.form is Form.COMPRESSED:
            return {"B": packed.body}
        key = self._new_key()
        metadata = naming_parent(self._table, {it.name: parent[it.name] for it in self._schema.table_keys})
        self._s3.put_object(
            Bucket=self._bucket, Key=key, Body=packed.body, ContentType=packed.content_type, Metadata=metadata
        )
        return packed.pointer(self._address(key))

    def _new_key(self) -> str:
        """A key that was never used: `riffle gc` could delete an object that is stored again under an orphan's key."""
        table_name = self._table.rpartition("/")[2]
        return f"values/app/{table_name}/{self._schema.table_id or 'none'}/{secrets.token_hex(_ID_BYTES)}"

    def _address(self, key: str) -> str:
        return f"s3://{self._bucket}/{key}"

    def _too_large(self, sizes: dict[str, int], cause: str) -> FitError:
        size = item_size(sizes)
        limited_size = self._schema.limited_size(sizes)
        with_indexes = f" ({limited_size} with its local indexes)" if limited_size > size else ""
        return FitError(f"the item is {size} bytes{with_indexes}, and DynamoDB allows {MAX_ITEM_BYTES}; {cause}")
