"""Converts a config path, dict or object to the JSON text that the library parses."""

import json
import os
from collections.abc import Mapping
from pathlib import Path

# One byte over the library's limit, so that it rejects a larger file without it being read in full.
MAX_BYTES = (16 << 20) + 1


def convert_to_json_value(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def read_config_text(source: object) -> bytes:
    if hasattr(source, "to_dict"):
        source = source.to_dict()
    if isinstance(source, Mapping):
        return json.dumps(dict(source), default=convert_to_json_value).encode()
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            "`path_or_dict` must be a path, a dict or a config object, "
            f"but has type {type(source).__name__}"
        )
    path = Path(source)
    with (path / "config.json" if path.is_dir() else path).open("rb") as file:
        return file.read(MAX_BYTES)
