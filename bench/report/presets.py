"""Renders the tables of `scripts/run --preset`, from the metrics that its results define.

simdrope_bench runs this module with its JSON on standard input. It may therefore import only the
standard library, directly or indirectly.
"""

import json
import statistics
import sys
from collections import defaultdict

from .markdown import format_table
from .results import Results, parse_results

Cells = dict[str, dict[str, float]]  # by row, then by column
WORST_ROW_COUNT = 10


def compute_tables(results: Results) -> dict[str, Cells]:
    """Returns the cells by table title. Omits a cell whose benchmarks were filtered out."""
    seconds = {
        f"{name}/{implementation}": measurement.seconds
        for name, case in results.cases.items()
        for implementation, measurement in case.items()
    }
    tables: dict[str, Cells] = defaultdict(lambda: defaultdict(dict))
    for metric in results.metrics:
        denominator = seconds.get(metric.denominator) if metric.denominator else 1
        if metric.numerator in seconds and denominator is not None:
            value = metric.scale * seconds[metric.numerator] / denominator
            tables[metric.table][metric.row][metric.column] = value
    return tables


def format_value(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}" if value < 10 else f"{value:.0f}"


def format_preset_table(title: str, cells: Cells, for_terminal: bool = False) -> str:
    """Sorts a long table of one column by value. A terminal gets only its largest values."""
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    rows, caption = list(cells.items()), ""
    if len(columns) == 1 and len(rows) > WORST_ROW_COUNT:
        median = statistics.median_low(row[columns[0]] for _, row in rows)
        rows.sort(key=lambda row: -row[1][columns[0]])
        rows = rows[:WORST_ROW_COUNT] if for_terminal else rows
        caption = f"The median of {len(cells)} is {median:.2f}. The {len(rows)} largest:\n\n"
    return caption + format_table(
        [title, *columns],
        ([name, *map(format_value, map(row.get, columns))] for name, row in rows),
        align_columns=for_terminal,
    )


def main() -> None:
    tables = compute_tables(parse_results("standard input", json.load(sys.stdin.buffer)))
    for title, cells in tables.items():
        print(f"\n{format_preset_table(title, cells, for_terminal=True)}")
    if not tables:
        print("No table: --benchmark_filter excludes a benchmark of every cell.", file=sys.stderr)


if __name__ == "__main__":
    main()
