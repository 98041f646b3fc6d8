"""Formats report.md."""

from .markdown import format_duration, format_table
from .presets import compute_tables, format_preset_table
from .results import BASELINES, STREAM, Measurement, Results, list_isas


def format_fastest_isa(case: dict[str, Measurement]) -> list[str]:
    isas = [name for name in case if name not in BASELINES]
    if not isas:
        return [""] * 5
    isa = min(isas, key=lambda name: case[name].seconds)
    fastest = case[isa]
    return [
        isa,
        format_duration(fastest.seconds),
        f"{case['scalar'].seconds / fastest.seconds:.1f}x" if "scalar" in case else "",
        f"{case[STREAM].seconds / fastest.seconds:.0%}" if STREAM in case else "",
        "" if fastest.max_error is None else f"{fastest.max_error:.1e}",
    ]


def format_document(runs: list[Results], chart_name: str) -> str:
    run_table = format_table(
        ["run", "file", *runs[0].context],
        ([str(number), run.name, *run.context.values()] for number, run in enumerate(runs, 1)),
    )
    implementations = [*list_isas(runs), *BASELINES]
    rows = []
    for case_name in dict.fromkeys(name for run in runs for name in run.cases):
        for number, run in enumerate(runs, 1):
            if case := run.cases.get(case_name):
                speeds = [
                    f"{case[name].gigabytes_per_second:.1f}" if name in case else ""
                    for name in implementations
                ]
                rows.append([case_name, str(number), *speeds, *format_fastest_isa(case)])
    headings = ["operation/type/pairing/tokens", "run", *implementations]
    headings += ["fastest", "time", "vs scalar", "of limit", "error"]
    paragraphs = [
        "# simdrope benchmark",
        run_table,
        f"![Throughput against working set]({chart_name})",
        *(format_preset_table(*table) for run in runs for table in compute_tables(run).items()),
        "Median GB/s, read plus written. `stream` is the limit: the same bytes, no arithmetic.",
        format_table(headings, rows),
    ]
    return "\n\n".join(paragraphs) + "\n"
