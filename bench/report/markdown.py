"""Formats Markdown tables and the values in them."""

import re
from collections.abc import Iterable, Sequence


def escape_text(text: str) -> str:
    # An underscore inside a word does not start emphasis, so avx512_bf16 is left unescaped.
    special = r"[\\`*\[\]<>|&~$#@]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def format_table(
    headings: Sequence[str], rows: Iterable[Sequence[str]], align_columns: bool = False
) -> str:
    """`align_columns` pads the cells, for a table that is read in a terminal."""
    lines = [list(map(escape_text, cells)) for cells in (headings, *rows)]
    separator = "|---" * len(headings) + "|"
    if align_columns:
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        lines = [list(map(str.ljust, cells, widths)) for cells in lines]
        separator = "".join(f"|{'-' * (width + 2)}" for width in widths) + "|"
    header, *body = (f"| {' | '.join(cells)} |" for cells in lines)
    return "\n".join([header, separator, *body])


def format_duration(seconds: float) -> str:
    if seconds < 1e-6:
        return f"{seconds * 1e9:.0f} ns"
    if seconds < 1e-3:
        return f"{seconds * 1e6:.1f} us"
    return f"{seconds * 1e3:.1f} ms" if seconds < 1 else f"{seconds:.1f} s"
