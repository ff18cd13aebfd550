"""`make dist`: gathers what a release holds into one folder, from which `sam deploy` needs no Rust."""

from __future__ import annotations

import argparse
import hashlib
import shutil
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FUNCTION_ZIP = "function.zip"
CHECKSUMS = "SHA256SUMS"
COPIED = ["samconfig.toml", "README.md", "LICENSE-APACHE", "LICENSE-MIT"]
COPIED_FOLDERS = ["docs", "samples"]
# The numbers by which an ELF header names each processor, and where it has them.
ARCHITECTURES = {62: "x86_64", 183: "arm64"}
MACHINE_FIELD = slice(18, 20)
BUILD_SETTINGS = """    Metadata:
      BuildMethod: rust-cargolambda
      BuildProperties: {Binary: riffle-lambda}
"""


def template_for(text: str, architecture: str) -> str:
    """Points the template to the built function, and lets it choose no other processor than that one's."""
    changes = {
        BUILD_SETTINGS: "",
        "CodeUri: .\n": f"CodeUri: {FUNCTION_ZIP}\n",
        "Default: x86_64\n": f"Default: {architecture}\n",
        "AllowedValues: [x86_64, arm64]\n": f"AllowedValues: [{architecture}]\n",
    }
    for old, new in changes.items():
        if text.count(old) != 1:
            raise ValueError(f"the template must have this exactly once: {old!r}")
        text = text.replace(old, new)
    return text


def architecture_of(program: bytes) -> str:
    machine = int.from_bytes(program[MACHINE_FIELD], "little")
    if not program.startswith(b"\x7fELF") or machine not in ARCHITECTURES:
        sys.exit("the function is no Linux program for x86-64 or arm64")
    return ARCHITECTURES[machine]


def write_function(program: bytes, path: Path) -> None:
    """The entry has a fixed time, so that the same program gives the same zip, and no needless update."""
    entry = zipfile.ZipInfo("bootstrap")
    # Lambda reads the permission to execute only from an entry that was made on Unix.
    entry.create_system = 3
    entry.external_attr = 0o100755 << 16
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(entry, program, zipfile.ZIP_DEFLATED)


def write_checksums(folder: Path) -> None:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    lines = (f"{hashlib.sha256(it.read_bytes()).hexdigest()}  {it.relative_to(folder).as_posix()}\n" for it in files)
    (folder / CHECKSUMS).write_bytes("".join(lines).encode())


def gather(folder: Path, command: Path, function: Path) -> None:
    program = function.read_bytes()
    template = template_for((ROOT / "template.yaml").read_text("utf-8"), architecture_of(program))
    folder.mkdir(parents=True)
    (folder / "template.yaml").write_bytes(template.encode())
    write_function(program, folder / FUNCTION_ZIP)
    for path in [command, *(ROOT / name for name in COPIED)]:
        shutil.copy(path, folder)
    for name in COPIED_FOLDERS:
        shutil.copytree(ROOT / name, folder / name)
    write_checksums(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the release goes; it must not exist yet")
    parser.add_argument("--command", type=Path, required=True, help="the built riffle")
    parser.add_argument("--function", type=Path, required=True, help="the built bootstrap")
    arguments = parser.parse_args()
    gather(arguments.folder, arguments.command, arguments.function)


if __name__ == "__main__":
    main()
