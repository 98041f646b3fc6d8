"""Runs subprocesses."""

import subprocess
from collections.abc import Sequence
from pathlib import Path


class GateError(Exception):
    """The gate could not run. The message is shown to the user."""


def run_command(command: Sequence[str | Path], error_message: str, stdin: bytes = b"") -> bytes:
    """Returns the command's stdout. On failure, raises `error_message` followed by its stderr."""
    result = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if result.returncode != 0:
        details = result.stderr.decode(errors="replace").strip()
        raise GateError(f"{error_message}:\n{details or f'exit status {result.returncode}'}")
    return result.stdout
