"""Saves, loads, formats and charts the results of scripts/bench-peers.

simdrope's lead over a peer is the peer's time divided by simdrope's.
"""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from matplotlib.figure import Figure

from .markdown import format_duration, format_table

SIMDROPE, PLAIN_LOOP, GGML_ADAPTER = "simdrope", "plain loop", "ggml + simdrope"
PEERS = ["OpenVINO", "ONNX Runtime", "ncnn", "ggml", "PyTorch eager", "torch.compile"]
IN_PLACE_MODES = (True, False)


@dataclass(frozen=True)
class Row:
    data: str  # an element type, or the model whose shape is used
    operation: str  # a rotation's pairing, or a cache operation such as "q8_0 store"
    token_count: int
    seconds: dict[tuple[str, bool], float]  # by (implementation, in_place)

    def get_best_time(self, name: str, in_place: bool) -> float | None:
        """If `in_place`, any implementation but simdrope may use the faster of its two modes."""
        keys = [(name, False), (name, in_place)] if name != SIMDROPE else [(name, in_place)]
        return min((self.seconds[key] for key in keys if key in self.seconds), default=None)

    def compute_lead(self, in_place: bool, names: Iterable[str] = PEERS) -> float:
        """Returns the lead over the fastest of `names`."""
        fastest = min(filter(None, (self.get_best_time(name, in_place) for name in names)))
        return fastest / self.seconds[SIMDROPE, in_place]


def format_json(rows: list[Row], context: dict[str, str]) -> str:
    records = [
        [
            row.data,
            row.operation,
            row.token_count,
            [[*key, float(f"{value:.4g}")] for key, value in row.seconds.items()],
        ]
        for row in rows
    ]
    lines = ",\n".join(map(json.dumps, records))
    return f'{{"context": {json.dumps(context)},\n"rows": [\n{lines}\n]}}\n'


def load_rows(path: Path) -> list[Row]:
    return [
        Row(
            data, operation, token_count, {(name, in_place): time for name, in_place, time in times}
        )
        for data, operation, token_count, times in json.loads(path.read_bytes())["rows"]
    ]


def format_mode(in_place: bool) -> str:
    return "in place" if in_place else "out of place"


def format_details(rows: list[Row], in_place: bool) -> str:
    def format_row(row: Row) -> list[str]:
        simdrope_time = row.seconds[SIMDROPE, in_place]
        times = (row.get_best_time(name, in_place) for name in [*PEERS, PLAIN_LOOP])
        leads = [f"{time / simdrope_time:.2f}" if time else "-" for time in times]
        title = f"{row.data} {row.operation}"
        return [title, str(row.token_count), format_duration(simdrope_time), *leads]

    headings = [format_mode(in_place).capitalize(), "Tokens", SIMDROPE, *PEERS, PLAIN_LOOP]
    return format_table(headings, map(format_row, rows))


def format_geometric_mean(ratios: Iterable[float]) -> str:
    values = list(ratios)
    return f"{statistics.geometric_mean(values):.2f}x" if values else "-"


def format_leads_by_peer(rows: list[Row]) -> str:
    peer_sets = {"Fastest peer": PEERS} | {name: [name] for name in [*PEERS, PLAIN_LOOP]}
    leads = {
        title: [
            row.compute_lead(in_place, names)
            for row in rows
            for in_place in IN_PLACE_MODES
            if any(row.get_best_time(name, in_place) for name in names)
        ]
        for title, names in peer_sets.items()
    }
    leads = {title: values for title, values in leads.items() if values}
    return format_table(
        ["Lead over", *leads],
        [
            ["Geometric mean", *map(format_geometric_mean, leads.values())],
            ["Smallest", *(f"{min(values):.2f}x" for values in leads.values())],
            ["Cases", *(str(len(values)) for values in leads.values())],
        ],
    )


def format_leads_by_group(rows: list[Row]) -> str:
    groups = defaultdict(list, {"All": rows})
    for row in rows:
        groups["Rotate-half" if row.operation == "half" else "Interleaved"].append(row)
    for row in rows:
        groups[f"{row.token_count} token{'s' * (row.token_count > 1)}"].append(row)

    def format_mean_lead(group: list[Row], modes: Iterable[bool]) -> str:
        return format_geometric_mean(row.compute_lead(mode) for mode in modes for row in group)

    return format_table(
        ["Lead over the fastest peer, geometric mean", "Out of place", "In place", "Both"],
        (
            [name, *(format_mean_lead(group, modes) for modes in ([False], [True], IN_PLACE_MODES))]
            for name, group in groups.items()
        ),
    )


def format_key_cache_table(rows: list[Row], cache_types: list[str]) -> str:
    """Shows simdrope's time and its lead over each peer, for each operation on `cache_types`."""
    # (heading, text) pairs by (model, token count).
    table_rows: dict[tuple[str, int], list[tuple[str, str]]] = defaultdict(list)
    for row in rows:
        if row.operation.split()[0] not in cache_types:
            continue
        cells = table_rows[row.data, row.token_count]
        cells.append((row.operation, format_duration(row.seconds[SIMDROPE, True])))
        cells += (
            (f"vs {name}", f"{row.compute_lead(True, [name]):.1f}x")
            for name in PEERS
            if row.get_best_time(name, True)
        )
    headings = [heading for heading, _ in next(iter(table_rows.values()))]
    return format_table(
        ["Shape", "Tokens", *headings],
        (
            [model, str(token_count), *(text for _, text in cells)]
            for (model, token_count), cells in table_rows.items()
        ),
    )


def format_markdown(rows: list[Row]) -> str:
    min_lead, case = min(
        (
            row.compute_lead(in_place, [*PEERS, PLAIN_LOOP]),
            f"{row.data} {row.operation}, {row.token_count} tokens, {format_mode(in_place)}",
        )
        for row in rows
        for in_place in IN_PLACE_MODES
    )
    adapter_lead = statistics.geometric_mean(
        row.seconds["ggml", in_place] / row.seconds[GGML_ADAPTER, in_place]
        for row in rows
        for in_place in IN_PLACE_MODES
    )
    return "\n\n".join(
        [
            format_leads_by_group(rows),
            format_leads_by_peer(rows),
            f"Smallest lead over any peer or the plain loop: {min_lead:.2f}x ({case}).",
            f"Inside a ggml graph, the adapter is {adapter_lead:.1f}x as fast as ggml's kernel.",
            "simdrope's time, and every other time as a multiple of it:",
            format_details(rows, True),
            format_details(rows, False),
        ]
    )


def draw_chart(rows: list[Row]) -> Figure:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    kernels = list(dict.fromkeys((row.data, row.operation) for row in rows))
    for axes, in_place in zip(figure.subplots(1, 2, sharey=True), IN_PLACE_MODES, strict=True):
        for index, kernel in enumerate(kernels):
            kernel_rows = [row for row in rows if (row.data, row.operation) == kernel]
            ticks = range(len(kernel_rows))
            bar_offset = (index - (len(kernels) - 1) / 2) * 0.14
            leads = [row.compute_lead(in_place) for row in kernel_rows]
            bars = axes.bar(
                [tick + bar_offset for tick in ticks], leads, 0.13, label=" ".join(kernel)
            )
            axes.bar_label(bars, fmt="%.1f", fontsize=7)
            axes.set_xticks(ticks, [str(row.token_count) for row in kernel_rows])
        axes.axhline(1, color="black", linewidth=0.8)
        axes.set(title=format_mode(in_place), xlabel="tokens")
    figure.axes[0].set_ylabel("times as fast as the fastest peer")
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=6,
        frameon=False,
    )
    return figure
