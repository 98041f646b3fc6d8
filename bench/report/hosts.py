"""Saves, loads and formats the results of scripts/dev/bench-hosts."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from .markdown import format_duration, format_table

TimePairs = list[tuple[float, float]]  # seconds without simdrope, and with it
# The JSON keys of Speedup's fields, in order.
JSON_KEYS = ("host", "case", "variant", "pairs", "seconds", "quartiles")


@dataclass(frozen=True)
class Speedup:
    host: str
    case: str
    variant: str
    pair_count: int
    baseline_seconds: float  # the median without simdrope
    quartiles: list[float]  # of the time without simdrope divided by the time with it

    def is_noise(self) -> bool:
        return self.quartiles[0] <= 1 <= self.quartiles[2]


def compute_speedup(host: str, case: str, variant: str, pairs: TimePairs) -> Speedup:
    ratios = [baseline / accelerated for baseline, accelerated in pairs]
    quartiles = [round(ratio, 4) for ratio in statistics.quantiles(ratios, method="inclusive")]
    baseline_seconds = statistics.median(baseline for baseline, _ in pairs)
    return Speedup(host, case, variant, len(pairs), float(f"{baseline_seconds:.4g}"), quartiles)


def format_json(speedups: list[Speedup], context: dict[str, str]) -> str:
    lines = ",\n".join(
        json.dumps(dict(zip(JSON_KEYS, astuple(speedup), strict=True))) for speedup in speedups
    )
    return f'{{"context": {json.dumps(context)},\n"gains": [\n{lines}\n]}}\n'


def load_speedups(path: Path) -> list[Speedup]:
    records = json.loads(path.read_bytes())["gains"]
    return [Speedup(*(record[key] for key in JSON_KEYS)) for record in records]


def format_speedup(speedup: Speedup) -> str:
    low, median, high = speedup.quartiles
    baseline = format_duration(speedup.baseline_seconds)
    if median >= 1.5:
        return f"{median:.1f}x ({low:.1f} to {high:.1f}) of {baseline}"
    text = f"{median - 1:+.1%} ({100 * (low - 1):+.1f} to {100 * (high - 1):+.1f}) of {baseline}"
    return f"noise: {text}" if speedup.is_noise() else text


def format_markdown(
    speedups: list[Speedup], host: str, format_cell: Callable[[Speedup], str] = format_speedup
) -> str:
    cells = {
        (speedup.case, speedup.variant): format_cell(speedup)
        for speedup in speedups
        if speedup.host == host
    }
    cases, variants = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    rows = [[case, *(cells.get((case, variant), "") for variant in variants)] for case in cases]
    return format_table([f"Speed-up in {host}", *variants], rows)


def format_medians(speedups: list[Speedup], host: str) -> str:
    """A shorter table, in which a ratio within the noise is in parentheses."""

    def format_median(speedup: Speedup) -> str:
        median = speedup.quartiles[1]
        text = f"{median:.2f}x" if median < 1.5 else f"{median:.1f}x"
        return f"({text})" if speedup.is_noise() else text

    # Cases that have the same variants share a table.
    variants_by_case: dict[str, list[str]] = defaultdict(list)
    for speedup in speedups:
        if speedup.host == host:
            variants_by_case[speedup.case].append(speedup.variant)
    tables: dict[tuple[str, ...], list[Speedup]] = defaultdict(list)
    for speedup in speedups:
        if speedup.host == host:
            tables[tuple(variants_by_case[speedup.case])].append(speedup)
    groups = sorted(tables.values(), key=len, reverse=True)
    return "\n\n".join(format_markdown(group, host, format_median) for group in groups)


def draw_depth_chart(speedups: list[Speedup]) -> Figure:
    """Plots the models that have three depths. Cases are named "MODEL, depth N"."""
    series: dict[tuple[str, str], dict[int, Speedup]] = defaultdict(dict)
    for speedup in speedups:
        model, _, depth = speedup.case.partition(", depth ")
        if depth and speedup.host == "llama.cpp":
            series[model, speedup.variant][int(depth)] = speedup
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    panels: dict[str, Axes] = {}
    for (model, variant), points in series.items():
        if len(points) < 3:
            continue
        step, cache_type = variant.split(", ")
        title = f"{model}: {'prompt of 256' if step == 'Prompt' else 'next token'}"
        if title not in panels:
            panels[title] = figure.add_subplot(2, 2, len(panels) + 1, title=title, yscale="log")
        axes = panels[title]
        rates = [(256 if step == "Prompt" else 1) / p.baseline_seconds for p in points.values()]
        style: dict[str, Any] = {
            "color": f"C{len(axes.lines) // 2}",
            "marker": "o",
            "markersize": 4,
        }
        axes.plot(list(points), rates, label=f"ggml, {cache_type}", linestyle=":", **style)
        rates = [rate * p.quartiles[1] for rate, p in zip(rates, points.values(), strict=True)]
        axes.plot(list(points), rates, label=f"simdrope, {cache_type}", **style)
        axes.set(xlabel="tokens in the cache", ylabel="tokens per second", xticks=list(points))
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter("")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    return figure
