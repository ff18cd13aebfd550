"""`make bench`: prints the tables of docs/performance.md, and draws its charts."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import chart
import nights
import reading
import uploads
import workloads
from model import Layout, Table
from process import Usage, measure
from server import TABLE, serving
from tables import heading, row

PARTITIONS = 6
THROTTLED_ROWS = 72_000
# Few enough for the model to answer a request for each write.
MODE_PARTITIONS, MODE_ROWS = 2, 30_000
UNTHROTTLED_ROWS = 1_000_000
COMPARED = ("Riffle", "Concurrent SDK loop")
FOLDER_FILES = 32
FILE_COUNTS = (10_000, 100_000)
# Every row passes the filter, so that none is spared the later steps.
EXPRESSIONS = {
    "None": [],
    "Two plain templates": ["--set=pk=USER#{pk}", "--set=cents={price}"],
    "A filter, a lower-cased key and a product": [
        "--where=active AND country IN ('NO', 'SE')",
        "--set=pk=USER#{=lower(trim(pk))}",
        "--set=cents={=price * 100}",
    ],
    "A shard, a TTL and a date in another form": [
        "--set=g1pk=OPEN#{=shard(sk, 10)}",
        "--set=expires={=epoch(placed_at) + 90 * 86400}",
        "--set=date={=format_time(parse_time(date, '%d/%m/%Y'), '%Y-%m-%d')}",
    ],
}
LARGE_RECORDS = 200
LARGE_MEMORY_MIB = 512


class Bench:
    def __init__(self, programs: Path, folder: Path, runs: int) -> None:
        self.programs, self.folder, self.runs = programs, folder, runs

    def commands(self, file: Path) -> dict[str, list[str]]:
        python = [sys.executable, str(Path(__file__).with_name("python_loaders.py"))]
        return {
            "Riffle": [str(self.programs / "riffle"), "load", str(file), "--table", TABLE],
            "Concurrent SDK loop": [str(self.programs / "examples/sdk_loop"), str(file), TABLE],
            "boto3 batch_writer": [*python, "boto3", str(file), TABLE],
            "awswrangler": [*python, "awswrangler", str(file), TABLE],
        }

    def load(self, loader: str, file: Path, layout: Layout, *flags: str) -> tuple[Usage, int]:
        """Also gives how many writes were throttled."""
        with serving(Table(layout)) as server:
            usage = measure([*self.commands(file)[loader], *flags], server.endpoint)
        if not server.table.holds_exactly(workloads.items_of(file)):
            sys.exit(f"{loader} left a table that differs from the file")
        return usage, server.table.throttled

    def orders(self) -> dict[str, dict[str, float]]:
        file, shares = self.folder / "messages.csv", {}
        loaders = list(self.commands(file))
        heading("File: share of the limit (throttled writes for every 100 rows)", *loaders)
        for name, order in workloads.ORDERS.items():
            results: dict[str, list[tuple[float, float]]] = {loader: [] for loader in loaders}
            for _ in range(self.runs):
                layout = Layout(PARTITIONS, order.index_key)
                workloads.write_messages(file, order.keys(THROTTLED_ROWS, layout))
                least_seconds = layout.least_seconds(workloads.items_of(file))
                for loader in loaders:
                    usage, throttled = self.load(loader, file, layout)
                    results[loader].append((least_seconds / usage.seconds, 100 * throttled / THROTTLED_ROWS))
            medians = {loader: [median(it) for it in zip(*runs, strict=True)] for loader, runs in results.items()}
            row(name, *(f"{share:.0%} ({throttled:.1f})" for share, throttled in medians.values()))
            shares[name] = {loader: share for loader, (share, _) in medians.items()}
        return shares

    def second_night(self) -> dict[str, nights.Night]:
        first, second = nights.write_files(self.folder)
        load = self.commands(second)["Riffle"]
        runs = {
            "Mirror": [nights.mirror(load, first, second) for _ in range(self.runs)],
            "Full load": [nights.full_load(load, second) for _ in range(self.runs)],
            "Bulk put": [nights.bulk_put(second)],
        }
        middle = {name: sorted(its, key=lambda it: it.seconds or 0)[len(its) // 2] for name, its in runs.items()}
        heading(f"A second night of {nights.ROWS:,} items", "Cents", "Of a full load's price", "Seconds")
        for name, night in middle.items():
            share = night.dollars / middle["Full load"].dollars
            row(
                name,
                f"{100 * night.dollars:.2f}",
                f"{share:.1%}",
                f"{night.seconds:.1f}" if night.seconds else "not run",
            )
        return middle

    def folders(self) -> None:
        folder = self.folder / "parts"
        heading(f"A folder of {FOLDER_FILES} files: share of the limit", "`--together`", "A file at a time")
        for name, order in workloads.ORDERS.items():
            shares = []
            for _ in range(self.runs):
                layout = Layout(PARTITIONS, order.index_key)
                workloads.write_folder(folder, order.keys(THROTTLED_ROWS, layout), FOLDER_FILES)
                least_seconds = layout.least_seconds(workloads.items_of(folder))
                usages = [self.load("Riffle", folder, layout, *flags)[0] for flags in (["--together"], [])]
                shares.append([least_seconds / usage.seconds for usage in usages])
            row(name, *(f"{median(it):.0%}" for it in zip(*shares, strict=True)))
        heading("Files of one row, with `--together`", "CPU seconds", "Peak MiB")
        for count in FILE_COUNTS:
            workloads.write_folder(folder, workloads.one_row_each(count, Layout()), count)
            usages = [self.load("Riffle", folder, Layout(), "--together")[0] for _ in range(self.runs)]
            row(f"{count:,}", *cpu_and_memory(usages))

    def modes(self) -> None:
        file = self.folder / "messages.csv"
        heading(
            "Mode",
            "Share of the limit",
            "Throttled writes for every 100 rows",
            "CPU microseconds a row",
            "The SDK loop's",
        )
        for mode in ("put", "insert", "merge"):
            results = []
            for _ in range(self.runs):
                layout = Layout(MODE_PARTITIONS)
                workloads.write_messages(file, workloads.sorted_by_user(MODE_ROWS, layout))
                usage, throttled = self.load("Riffle", file, layout, "--mode", mode)
                share = layout.least_seconds(workloads.items_of(file)) / usage.seconds
                unthrottled = [self.load(loader, file, Layout(), "--mode", mode)[0] for loader in COMPARED]
                microseconds = [1e6 * it.cpu_seconds / MODE_ROWS for it in unthrottled]
                results.append((share, 100 * throttled / MODE_ROWS, *microseconds))
            share, throttled_rate, *cpu = (median(it) for it in zip(*results, strict=True))
            row(f"`{mode}`", f"{share:.0%}", f"{throttled_rate:.1f}", *(f"{it:.0f}" for it in cpu))

    def cpu(self) -> None:
        file = self.folder / "messages.csv"
        workloads.write_messages(file, workloads.one_row_each(UNTHROTTLED_ROWS, Layout()))
        heading(f"{UNTHROTTLED_ROWS:,} rows", "CPU seconds", "Peak MiB")
        rounds = [[self.load(loader, file, Layout())[0] for loader in COMPARED] for _ in range(self.runs)]
        for loader, usages in zip(COMPARED, zip(*rounds, strict=True), strict=True):
            row(loader, *cpu_and_memory(list(usages)))

    def expressions(self) -> None:
        file = self.folder / "orders.csv"
        workloads.write_unfinished_orders(file, UNTHROTTLED_ROWS)
        heading("Expressions", "CPU microseconds to read a row", "Added")
        rounds = [self.read_at_once(file, list(EXPRESSIONS.values())) for _ in range(self.runs)]
        for place, name in enumerate(EXPRESSIONS):
            microseconds = 1e6 * median(seconds[place] for seconds in rounds) / UNTHROTTLED_ROWS
            added = median(seconds[place] / seconds[0] - 1 for seconds in rounds)
            row(name, f"{microseconds:.1f}", f"{added:.0%}")

    def read_at_once(self, file: Path, flag_sets: list[list[str]]) -> list[float]:
        """The loads share one core, so that the host's other work slows them all alike."""
        core = min(os.sched_getaffinity(0))
        with ThreadPoolExecutor(len(flag_sets), initializer=os.sched_setaffinity, initargs=(0, {core})) as pool:
            return list(pool.map(lambda flags: self.read(file, flags), flag_sets))

    def read(self, file: Path, flags: list[str]) -> float:
        """The CPU seconds of a load that fails at its file's end, before any write."""
        with serving(Table(Layout())) as server, tempfile.TemporaryFile("w+") as output:
            usage = measure([*self.commands(file)["Riffle"], "--json", *flags], server.endpoint, output, 1)
            output.seek(0)
            if json.load(output)["records"]["pending"] != UNTHROTTLED_ROWS:
                sys.exit(f"not every row was read with {flags}")
        return usage.cpu_seconds

    def large(self) -> None:
        file = self.folder / "images.jsonl"
        workloads.write_images(file, LARGE_RECORDS)
        heading(f"{LARGE_RECORDS:,} records of 1 MB", "CPU seconds", "Peak MiB")
        for policy in ("offload", "split"):
            usages = [self.load_images(file, policy) for _ in range(self.runs)]
            row(f"`--oversize {policy}`", *cpu_and_memory(usages))
            if max(usage.peak_mib for usage in usages) > LARGE_MEMORY_MIB:
                sys.exit(f"{policy} took more than {LARGE_MEMORY_MIB} MiB")
        usages = [measure(["gzip", "-6", "--stdout", str(file)], "") for _ in range(self.runs)]
        row("`gzip -6` on the file", *cpu_and_memory(usages))

    def load_images(self, file: Path, policy: str) -> Usage:
        command = [*self.commands(file)["Riffle"], "--work-bucket", "work", "--oversize", policy]
        with serving(Table(Layout())) as server:
            usage = measure(command, server.endpoint)
        parents = {pk for pk, sk in server.table.fingerprints if sk == "photo"}
        with_parts = {pk for pk, sk in server.table.fingerprints if sk != "photo"}
        objects = [path for path in server.objects.by_path if path.startswith("/work/values/")]
        if not len(parents) == len(with_parts) + len(objects) == LARGE_RECORDS:
            sys.exit(f"{policy} did not store every record")
        return usage


def cpu_and_memory(usages: list[Usage]) -> list[str]:
    return [f"{median(it.cpu_seconds for it in usages):.1f}", f"{median(it.peak_mib for it in usages):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the release build")
    parts = ["mirror", "orders", "reading", "folders", "modes", "cpu", "expressions", "large", "uploads", "staging"]
    parser.add_argument("--only", choices=parts, help="one part of the benchmark")
    parser.add_argument("--runs", type=int, choices=range(1, 10), default=1, help="the median of this many is given")
    parser.add_argument("--charts", type=Path, help="the folder in which to draw the second night and the orders")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.programs, Path(folder), arguments.runs)
        if arguments.only in (None, "mirror"):
            night = bench.second_night()
            if arguments.charts:
                chart.draw_night(arguments.charts / "mirror.svg", night)
        if arguments.only in (None, "orders"):
            shares = bench.orders()
            if arguments.charts:
                chart.draw_orders(arguments.charts / "performance.svg", shares)
        if arguments.only in (None, "reading"):
            reading.compare(arguments.programs / "riffle", Path(folder), arguments.runs)
        if arguments.only in (None, "folders"):
            bench.folders()
        if arguments.only in (None, "modes"):
            bench.modes()
        if arguments.only in (None, "cpu"):
            bench.cpu()
        if arguments.only in (None, "expressions"):
            bench.expressions()
        if arguments.only in (None, "large"):
            bench.large()
        if arguments.only in (None, "uploads"):
            uploads.small_uploads(arguments.programs, Path(folder))
            uploads.status(arguments.programs, Path(folder))
        if arguments.only in (None, "staging"):
            uploads.staging(arguments.programs, Path(folder), arguments.runs)


if __name__ == "__main__":
    main()
