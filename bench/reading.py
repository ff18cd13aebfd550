"""How long the table waits for its first write, beside the time that DuckDB needs for a like job."""

from __future__ import annotations

import gzip
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import duckdb
from loopback import environment, running

import workloads
from model import Layout, Table
from process import measure
from server import TABLE, serving
from tables import heading, row

ROWS = 2_000_000


def write_files(folder: Path) -> dict[str, Path]:
    """The same rows in each format."""
    csv = folder / "rows.csv"
    files = {"CSV": csv, "gzip CSV": folder / "rows.csv.gz"}
    workloads.write_messages(csv, workloads.one_row_each(ROWS, Layout()))
    with csv.open("rb") as plain, gzip.open(files["gzip CSV"], "wb", compresslevel=6) as packed:
        shutil.copyfileobj(plain, packed)
    for name, file in {"JSON Lines": folder / "rows.jsonl", "Parquet": folder / "rows.parquet"}.items():
        duckdb.execute(f"SET enable_progress_bar = false; COPY (FROM '{csv}') TO '{file}'")
        files[name] = file
    return files


def sorted_copy(file: Path) -> float:
    """The seconds in which DuckDB sorts the rows by a hash of their key and writes them as JSON, within 256 MB."""
    copy = file.with_name("sorted.json")
    with duckdb.connect(config={"memory_limit": "256MB", "temp_directory": str(file.with_name("spill"))}) as database:
        started = time.monotonic()
        database.execute(f"SET enable_progress_bar = false; COPY (FROM '{file}' ORDER BY hash(pk, sk)) TO '{copy}'")
        seconds = time.monotonic() - started
    copy.unlink()
    return seconds


def first_write(riffle: Path, file: Path) -> float:
    with serving(Table(Layout())) as server:
        started = time.monotonic()
        command = [str(riffle), "load", str(file), "--table", TABLE]
        with running(command, env=environment(server.endpoint), stdout=subprocess.DEVNULL) as process:
            if not server.has_write.wait(600):
                sys.exit(f"nothing of {file.name} was written")
            seconds = time.monotonic() - started
            process.kill()
    return seconds


def plan(riffle: Path, file: Path) -> float:
    with serving(Table(Layout())) as server:
        return measure([str(riffle), "plan", str(file), "--table", TABLE], server.endpoint).seconds


def compare(riffle: Path, folder: Path, runs: int) -> None:
    files = write_files(folder)
    heading(f"{ROWS:,} rows: seconds", "To the first write", "DuckDB's sorted copy", "`riffle plan`")
    for name, file in files.items():
        rounds = [(first_write(riffle, file), sorted_copy(file), plan(riffle, file)) for _ in range(runs)]
        row(f"{name}, {file.stat().st_size / 1e6:.0f} MB", *(f"{median(it):.1f}" for it in zip(*rounds, strict=True)))
    for file in files.values():
        file.unlink()
