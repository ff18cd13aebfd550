"""Builds the wheel and the npm tarball into the folder that is given. It uses no network."""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = Path(__file__).resolve().parent


def mark_as_typed(root: Path) -> None:
    """Type checkers read the annotations only of a package with a marker, so each module is made into one."""
    for module in ("riffle_reader", "riffle_writer"):
        (root / module).mkdir()
        (root / f"{module}.py").rename(root / module / "__init__.py")
    for package in ("riffle_reader", "riffle_writer", "_riffle_fit"):
        (root / package / "py.typed").touch()


def main(destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        # Neither tool packs a file from outside its folder, so both run on a copy that has the licences.
        copy = Path(scratch, "ddb-riffle")
        shutil.copytree(SOURCE, copy, ignore=shutil.ignore_patterns("__pycache__", "tests"))
        for licence in SOURCE.parent.glob("LICENSE-*"):
            shutil.copy(licence, copy)
        mark_as_typed(copy)
        wheel = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", str(destination)]
        subprocess.run(wheel, cwd=copy, check=True)
        tarball = ["npm", "pack", "--offline", "--loglevel", "warn", "--pack-destination", str(destination)]
        subprocess.run(tarball, cwd=copy, check=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
