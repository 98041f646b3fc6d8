"""Saves, loads and formats the results of scripts/bench-peers --attention."""

import json
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from .markdown import format_duration, format_table
from .peers import SIMDROPE


@dataclass(frozen=True)
class AttentionRow:
    model: str
    token_count: int
    key_count: int
    cache_type: str
    thread_count: int
    seconds: dict[str, float]  # by implementation


def format_json(rows: list[AttentionRow], versions: dict[str, str]) -> str:
    lines = ",\n".join(json.dumps(asdict(row)) for row in rows)
    return f'{{"versions": {json.dumps(versions)},\n"rows": [\n{lines}\n]}}\n'


def load_rows(path: Path) -> list[AttentionRow]:
    return [AttentionRow(**fields) for fields in json.loads(path.read_bytes())["rows"]]


def compute_lead(row: AttentionRow, rows: list[AttentionRow]) -> float:
    """Over the fastest peer, which may use the row's cache type or the more exact fp32 or fp16."""
    allowed_types = {row.cache_type, "f32", *(["f16"] if row.cache_type != "f32" else [])}
    shape = row.model, row.token_count, row.key_count, row.thread_count
    fastest = min(
        seconds
        for other in rows
        if (other.model, other.token_count, other.key_count, other.thread_count) == shape
        and other.cache_type in allowed_types
        for name, seconds in other.seconds.items()
        if name != SIMDROPE
    )
    return fastest / row.seconds[SIMDROPE]


def format_times(rows: list[AttentionRow]) -> str:
    names = list(dict.fromkeys(name for row in rows for name in row.seconds))
    return format_table(
        ["Model", "Queries x keys", "Cache", "Threads", *names, "Lead"],
        (
            [
                row.model,
                f"{row.token_count} x {row.key_count}",
                row.cache_type,
                str(row.thread_count),
                *(
                    format_duration(row.seconds[name]) if name in row.seconds else ""
                    for name in names
                ),
                f"{compute_lead(row, rows):.2f}x",
            ]
            for row in rows
        ),
    )


def format_leads(rows: list[AttentionRow]) -> str:
    """Each cell is the geometric mean of the leads, and the smallest."""

    def format_cell(selected: list[AttentionRow]) -> str:
        leads = [compute_lead(row, rows) for row in selected]
        return f"{statistics.geometric_mean(leads):.2f}x ({min(leads):.2f})" if leads else ""

    cache_types = list(dict.fromkeys(row.cache_type for row in rows))
    groups = {
        f"{count} {'query' if count == 1 else 'queries'}": [
            row for row in rows if row.token_count == count
        ]
        for count in sorted({row.token_count for row in rows})
    }
    return format_table(
        ["Lead: mean (smallest)", *cache_types, "All"],
        (
            [
                title,
                *(
                    format_cell([row for row in group if row.cache_type == name])
                    for name in cache_types
                ),
                format_cell(group),
            ]
            for title, group in (groups | {"All": rows}).items()
        ),
    )
