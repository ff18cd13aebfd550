"""A second night's snapshot, mirrored and loaded in full."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

import workloads
from model import Layout, Table, write_units
from process import measure
from readable import ReadableTable
from server import serving

ROWS = 120_000
PARTITIONS = 6
MIRROR = ["--delete-missing", "--allow-deletes", "--scope", "true"]
# On-demand prices in us-east-1. Bulk put counts an item as at least 1 KiB.
DOLLARS_A_WRITE_UNIT = 0.625e-6
DOLLARS_A_READ_UNIT = 0.125e-6
DOLLARS_A_BULK_KIB = 0.1 / (1 << 20)


@dataclass(frozen=True)
class Night:
    dollars: float
    # Bulk put is not run, and has only its price.
    seconds: float | None


def write_files(folder: Path) -> tuple[Path, Path]:
    first = folder / "monday.csv"
    second = folder / "tuesday.csv"
    workloads.write_messages(first, workloads.one_row_each(ROWS, Layout()))
    workloads.write_next_night(second, first)
    return first, second


def mirror(load: list[str], first: Path, second: Path) -> Night:
    """`load` is the command that loads the second file."""
    table = ReadableTable(Layout())
    for item in workloads.items_of(first):
        table.put(item)
    table.layout.partitions = PARTITIONS
    table.write_units = 0
    table.order = sorted(table.items)
    with serving(table) as server:
        usage = measure([*load, *MIRROR], server.endpoint)
    check(table, second)
    return Night(table.write_units * DOLLARS_A_WRITE_UNIT + table.read_units * DOLLARS_A_READ_UNIT, usage.seconds)


def full_load(load: list[str], second: Path) -> Night:
    with serving(Table(Layout(PARTITIONS))) as server:
        usage = measure(load, server.endpoint)
    check(server.table, second)
    return Night(units_of(second) * DOLLARS_A_WRITE_UNIT, usage.seconds)


def bulk_put(second: Path) -> Night:
    return Night(units_of(second) * DOLLARS_A_BULK_KIB, None)


def units_of(file: Path) -> int:
    return sum(map(write_units, workloads.items_of(file)))


def check(table: Table, file: Path) -> None:
    if not table.holds_exactly(workloads.items_of(file)):
        sys.exit("the table differs from the second night's file")
