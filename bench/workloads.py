"""The files that the benchmark loads."""

from __future__ import annotations

import base64
import csv
import json
import random
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from model import Item, Layout

# A row's user, its message number and its day.
Keys = tuple[int, int, int]
LONG_RUNS = 24


def one_row_each(rows: int, _: Layout) -> list[Keys]:
    return [(row, 0, row) for row in range(rows)]


def sorted_by_user(rows: int, _: Layout) -> list[Keys]:
    return [(row * LONG_RUNS // rows, row, row) for row in range(rows)]


def in_scan_order(rows: int, layout: Layout) -> list[Keys]:
    return sorted(one_row_each(rows, layout), key=lambda keys: layout.position(user_name(keys[0])))


def sorted_by_day(rows: int, _: Layout) -> list[Keys]:
    return [(row, 0, row * LONG_RUNS // rows) for row in range(rows)]


@dataclass(frozen=True)
class Order:
    keys: Callable[[int, Layout], list[Keys]]
    index_key: str | None = None


ORDERS = {
    "No order": Order(one_row_each),
    "Sorted by partition key": Order(sorted_by_user),
    "A table's export": Order(in_scan_order),
    "Sorted by index key": Order(sorted_by_day, index_key="day"),
}


def user_name(user: int) -> str:
    return f"user#{user}"


def write_messages(path: Path, keys: list[Keys]) -> None:
    chance = random.Random(0)
    with path.open("w", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["pk", "sk", "day", "channel", "state", "text"])
        for user, message, day in keys:
            rest = [f"channel#{chance.randrange(100)}", chance.choice(["sent", "read"]), chance.randbytes(60).hex()]
            rows.writerow([user_name(user), f"message#{message}", f"day#{day}", *rest])


def write_folder(folder: Path, keys: list[Keys], files: int) -> None:
    """Cuts the rows into files, in their order."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for number in range(files):
        start, end = (len(keys) * cut // files for cut in (number, number + 1))
        write_messages(folder / f"part-{number:06}.csv", keys[start:end])


def items_of(source: Path) -> Iterator[Item]:
    """The items of a file or a folder."""
    for path in source.iterdir() if source.is_dir() else [source]:
        with path.open(newline="") as file:
            for row in csv.DictReader(file):
                yield {name: {"S": cell} for name, cell in row.items()}


def write_images(path: Path, count: int) -> None:
    """Each record holds 1 MB of base64, which no compression brings under 400 KB."""
    chance = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            image = base64.b64encode(chance.randbytes(750_000)).decode()
            print(json.dumps({"pk": user_name(number), "sk": "photo", "image": image}), file=file)


def write_unfinished_orders(path: Path, rows: int) -> None:
    """The file ends in an open quote, so that a load reads all of it and writes nothing."""
    chance = random.Random(0)
    with path.open("w") as file:
        file.write("pk,sk,country,active,price,placed_at,date,note\n")
        for row in range(rows):
            month, day = chance.randrange(1, 13), chance.randrange(1, 29)
            cells = [f"User{row}@Example.com", f"order#{row}", chance.choice(["NO", "SE"]), "t"]
            cells += [f"{chance.randrange(100_000) / 100:.2f}", f"2026-{month:02}-{day:02} 09:30:00+01"]
            cells += [f"{day:02}/{month:02}/2026", chance.randbytes(40).hex()]
            file.write(",".join(cells) + "\n")
        file.write('"open\nquote')


def write_next_night(path: Path, night_before: Path) -> None:
    """One row in 100 has changed, and one in 400 is gone."""
    header, *rows = night_before.read_text().splitlines(keepends=True)
    kept = (
        row.replace("channel#", "channel:") if place % 100 == 1 else row
        for place, row in enumerate(rows)
        if place % 400
    )
    path.write_text(header + "".join(kept))
