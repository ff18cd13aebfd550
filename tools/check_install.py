"""`make check-install`: installs from the packaged crate and from git, and loads a file with each."""

from __future__ import annotations

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from loopback import client, environment, riffle_local

ROOT = Path(__file__).parents[1]


def install(folder: Path, target: Path, *options: str) -> None:
    """Unoptimised and in the usual target folder, so that the dependencies are not built again."""
    # Cargo takes one copy's build for another's, and would install the checkout's without compiling.
    forget = ["cargo", "clean", "--quiet", "--package", "ddb-riffle", "--target-dir", str(target)]
    subprocess.run(forget, cwd=ROOT, check=True)
    try:
        command = ["cargo", "install", "--locked", "--debug", *options, "--root", str(folder)]
        subprocess.run([*command, "--target-dir", str(target)], cwd=folder.parent, check=True)
    finally:
        subprocess.run(forget, cwd=ROOT, check=True)


def check(folder: Path, target: Path, *options: str) -> None:
    install(folder, target, *options)
    os.environ["RIFFLE"] = str(folder / "bin/riffle")
    (folder / "a.csv").write_text("pk,sk\na,1\nb,2\n")
    with riffle_local() as endpoint:
        load = [os.environ["RIFFLE"], "load", "a.csv", "--table", "riffle"]
        subprocess.run(load, cwd=folder, env=environment(endpoint), check=True)
        if client("dynamodb", endpoint).scan(TableName="riffle")["Count"] != 2:
            sys.exit("the table differs from the file")


def main() -> None:
    target = Path(sys.argv[1])
    features = f"--features={sys.argv[2]}"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        package = ("package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", name)
        subprocess.run(["cargo", *package], cwd=ROOT, check=True)
        with tarfile.open(next(folder.glob("package/*.crate"))) as crate:
            crate.extractall(folder / "crate")
        check(folder / "from-crate", target, features, "--path", str(next(folder.glob("crate/*"))))
        check(folder / "from-git", target, features, "--git", ROOT.as_uri())


if __name__ == "__main__":
    main()
