"""Starts ministack, the emulator that stacks are deployed to."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loopback import environment, free_port, running, wait_for_port


@contextmanager
def ministack(folder: Path) -> Iterator[str]:
    """Runs it in that folder, on a free port, and gives its endpoint."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    # By default it listens on every address, starts other servers, and enforces no role.
    settings = {"BIND_HOST": "127.0.0.1", "GATEWAY_PORT": str(port), "AUTH": "true", "LAMBDA_EXECUTOR": "local"}
    settings |= {"IOT_MTLS_ENABLED": "0", "SFTP_ENABLED": "0"}
    program = Path(os.environ["RIFFLE_TOOLS"], "ministack/bin/ministack")
    with running([str(program)], env=environment(url) | settings, cwd=folder):
        wait_for_port(port)
        yield url
