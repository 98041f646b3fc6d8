"""Regenerates the docs' tables and charts from the saved results in docs/results.

A table replaces the text between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import json
import re
import statistics
from collections import defaultdict
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from . import attention, chart, hosts, peers
from .markdown import format_table
from .presets import Cells, compute_tables, format_preset_table
from .results import list_isas, load_results

ROOT = Path(__file__).resolve().parents[2]
RESULTS_DIRECTORY = ROOT / "docs/results"
PRESET_FILES = [RESULTS_DIRECTORY / f"{name}.json" for name in ("presets", "formats", "attention")]
ISA_FILE = RESULTS_DIRECTORY / "isas.json"
HOST_FILE = RESULTS_DIRECTORY / "hosts.json"
LLAMA_FILE = RESULTS_DIRECTORY / "llama.json"
ATTENTION_PEER_FILE = RESULTS_DIRECTORY / "peers-attention.json"
PEER_FILE = RESULTS_DIRECTORY / "peers.json"
PAGES = [ROOT / "README.md", ROOT / "docs/speed.md", ROOT / "docs/benchmarks.md"]
PUBLISHED_ROW_KEYS = (
    "run_name",
    "family_index",
    "run_type",
    "aggregate_name",
    "real_time",
    "time_unit",
    "bytes_moved",
    "working_set",
)


@cache
def load_preset_tables() -> dict[str, Cells]:
    runs = (compute_tables(load_results(path)) for path in PRESET_FILES)
    return {title: cells for tables in runs for title, cells in tables.items()}


def find_table(title_prefix: str) -> Cells:
    """Returns the first match, which is the best ISA's table if the run had several ISAs."""
    tables = load_preset_tables()
    return next(cells for title, cells in tables.items() if title.startswith(title_prefix))


def select_values(title_prefix: str, row_pattern: str, column_pattern: str = "") -> list[float]:
    return [
        value
        for name, row in find_table(title_prefix).items()
        for column, value in row.items()
        if re.search(row_pattern, name) and re.search(column_pattern, column)
    ]


def format_range(values: list[float], decimal_count: int = 1) -> str:
    if not values:
        return "-"
    low, high = (f"{value:.{decimal_count}f}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"


def format_isa_table() -> str:
    results, token_count = load_results(ISA_FILE), 16
    isas = list_isas([results])
    rows = []
    for type_name in "f32", "f16", "bf16":
        case = results.cases[f"apply/{type_name}/half/{token_count}"]
        rows.append([type_name, *(f"{case[isa].gigabytes_per_second:.0f}" for isa in isas)])
    return format_table([f"GB/s on {token_count} tokens", *isas], rows)


def format_llama_table(host: str) -> str:
    return hosts.format_medians(hosts.load_speedups(LLAMA_FILE), host)


def format_transformers_table() -> str:
    """Summarises each model's cases, whose names are "MODEL, N tokens"."""
    groups: dict[str, dict[str, list[hosts.Speedup]]] = defaultdict(lambda: defaultdict(list))
    for speedup in hosts.load_speedups(HOST_FILE):
        if speedup.host == "transformers":
            groups[speedup.case.split(",")[0]][speedup.variant].append(speedup)

    def format_mean(speedups: list[hosts.Speedup]) -> str:
        mean = statistics.geometric_mean(speedup.quartiles[1] for speedup in speedups)
        noise_count = sum(speedup.is_noise() for speedup in speedups)
        return f"{mean - 1:+.1%} (noise in {noise_count} of {len(speedups)})"

    return format_table(
        ["Speed-up in transformers", *next(iter(groups.values()))],
        ([model, *map(format_mean, variants.values())] for model, variants in groups.items()),
    )


def format_key_cache_leads() -> str:
    rows = peers.load_rows(RESULTS_DIRECTORY / "peers-key-cache.json")
    operations = list(dict.fromkeys(row.operation for row in rows))

    def format_leads(peer: str, operation: str) -> str:
        return format_range(
            [
                row.compute_lead(True, [peer])
                for row in rows
                if row.operation == operation and row.get_best_time(peer, True)
            ]
        )

    return format_table(
        ["Lead over", *operations],
        (
            [peer, *(format_leads(peer, operation) for operation in operations)]
            for peer in ("ggml", "PyTorch eager", "torch.compile")
        ),
    )


def format_streaming_limits() -> str:
    rows = []
    for size in "1 token", "32 tokens", "512 tokens", "16384 tokens":
        columns = [
            *(select_values("Share of", f"^{size}, {mode}") for mode in ("in", "out of")),
            *(
                select_values("Key cache", f", {size}$", column)
                for column in ("Store, f32-f16", "Store, bf16", "Shift, f16")
            ),
        ]
        rows.append([size, *(format_range(values, 0) for values in columns)])
    headings = ["Rotation in place", "Rotation out of place"]
    headings += ["Store, fp32 to fp16", "Store, bf16", "Shift, fp16"]
    return format_table(["% of the streaming limit", *headings], rows)


def format_store_costs() -> str:
    return (
        f"The store takes {format_range(select_values('Fused store', ''))} times as long as "
        "rotating Q and K alone. Another kind of norm than RMSNorm over each head multiplies that "
        f"by {format_range(select_values('Store with another norm', ''))}."
    )


def format_cache_format_costs() -> str:
    formats = ["q8_0, Hadamard", "q4_0, Hadamard", "fp8", "fp8, scaled", "int8", "int8, scaled"]
    formats += ["Transposed K", "Transposed V"]
    rows = []
    for operation in "Store", "Shift":
        for size, row_pattern in ("1 token", " token$"), ("32 to 4096 tokens", " tokens$"):
            select = partial(select_values, f"{operation} in each format", row_pattern)
            cells = (format_range(select(f"^{re.escape(name)}$")) for name in formats)
            rows.append([f"{operation}, {size}", *cells])
    return format_table(["Time / that on fp16 rows", *formats], rows)


def format_random_shapes(title_prefix: str) -> str:
    slowdowns = {shape: max(row.values()) for shape, row in find_table(title_prefix).items()}
    worst = max(slowdowns, key=slowdowns.__getitem__)
    return (
        f"Of {len(slowdowns)} random shapes, the median slowdown is "
        f"{statistics.median_low(slowdowns.values()):.1f} and the worst is "
        f"{slowdowns[worst]:.1f} ({worst})."
    )


def format_attention_limits() -> str:
    return "\n\n".join(
        format_preset_table(title.rpartition(",")[0], cells)
        for title, cells in load_preset_tables().items()
        if title.startswith(("Decode:", "Attention:"))
    )


def load_trials(kind: str) -> list[dict[str, Any]]:
    lines = (RESULTS_DIRECTORY / f"gate-{kind}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def format_gate_error_rates() -> str:
    equal_trials = load_trials("equal")
    groups = {
        "Equal code, idle": [trial for trial in equal_trials if not trial["loaded"]],
        "Equal code, under load": [trial for trial in equal_trials if trial["loaded"]],
        "One case 3% slower, --threshold 2": load_trials("exact"),
        "A slowdown in a constant or a path": load_trials("coverage"),
    }

    def format_row(name: str, trials: list[dict[str, Any]]) -> list[str]:
        def format_count(key: str) -> str:
            return str(sum(bool(trial[key]) for trial in trials))

        kind = trials[0]["kind"]
        detected = format_count("caught") if kind != "equal" else ""
        # A slowdown in shared code also slows cases other than the expected one.
        false_alarms = format_count("others_slower") if kind != "coverage" else ""
        seconds = [trial["seconds"] for trial in trials]
        times = f"{statistics.median(seconds):.0f}, {max(seconds):.0f}"
        return [name, str(len(trials)), detected, false_alarms, format_count("inconclusive"), times]

    headings = ["Candidate", "Runs", "Detected", "False alarms", "Inconclusive"]
    return format_table(
        [*headings, "Seconds: median, longest"], (format_row(*group) for group in groups.items())
    )


GENERATORS: dict[str, Callable[[], str]] = {
    "isas": format_isa_table,
    "llama.cpp": partial(format_llama_table, "llama.cpp"),
    "conda-forge": partial(format_llama_table, "conda-forge"),
    "transformers": format_transformers_table,
    "leads": lambda: peers.format_leads_by_peer(peers.load_rows(PEER_FILE)),
    "key cache leads": format_key_cache_leads,
    "limits": format_streaming_limits,
    "store costs": format_store_costs,
    "cache formats": format_cache_format_costs,
    "random shapes": partial(format_random_shapes, "Random shapes,"),
    "attention leads": lambda: attention.format_leads(attention.load_rows(ATTENTION_PEER_FILE)),
    "attention limits": format_attention_limits,
    "attention shapes": partial(format_random_shapes, "Random shapes of attention"),
    "gate rates": format_gate_error_rates,
}


def regenerate_tables(text: str) -> str:
    return re.sub(
        r"(?s)(<!-- generated: ([^>]*) -->\n).*?(<!-- end -->)",
        lambda match: f"{match[1]}{GENERATORS[match[2]]()}\n{match[3]}",
        text,
    )


def trim_results(path: Path) -> None:
    """Keeps only the medians, which the tables use. Removes the host name and executable path."""
    document = json.loads(path.read_bytes())
    context = {
        key: value
        for key, value in document["context"].items()
        if key not in ("host_name", "executable")
    }
    rows = [
        json.dumps(
            {key: value for key, value in row.items() if key in PUBLISHED_ROW_KEYS},
            separators=(",", ":"),
        )
        for row in document["benchmarks"]
        if row.get("aggregate_name") == "median"
    ]
    lines = ",\n".join(rows)
    path.write_text(f'{{"context": {json.dumps(context)},\n"benchmarks": [\n{lines}\n]}}\n')


def publish_results() -> None:
    for path in *PRESET_FILES, ISA_FILE:
        trim_results(path)
    chart.draw_chart([load_results(ISA_FILE)]).savefig(ROOT / "docs/isas.png", dpi=100)
    for page in PAGES:
        page.write_text(regenerate_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    peers.draw_chart(peers.load_rows(PEER_FILE)).savefig(ROOT / "docs/peers.png", dpi=100)
    hosts.draw_depth_chart(hosts.load_speedups(LLAMA_FILE)).savefig(
        ROOT / "docs/llama.png", dpi=100
    )
