"""Throughput against working-set size: a panel for each kernel and run, a line for each ISA."""

import math
from collections import defaultdict
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from .results import STREAM, Measurement, Results, list_isas

Series = dict[str, list[Measurement]]  # by implementation


def format_size(value: float, _position: int | None = None) -> str:
    power = min(int(math.log(max(value, 1), 1024)), 3)
    return f"{value / 1024**power:g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def group_by_kernel(results: Results) -> dict[str, Series]:
    kernels: dict[str, Series] = defaultdict(lambda: defaultdict(list))
    for name, case in results.cases.items():
        for implementation, measurement in case.items():
            kernels[name.rpartition("/")[0]][implementation].append(measurement)
    # The other operations are timed at too few sizes to plot.
    return {
        name: series for name, series in kernels.items() if name.startswith("apply/")
    } or kernels


def draw_panel(
    axes: Axes, series: Series, results: Results, styles: dict[str, dict[str, Any]]
) -> None:
    for implementation, style in styles.items():
        measurements = series[implementation]
        if points := sorted(
            (point.working_set, point.gigabytes_per_second) for point in measurements
        ):
            axes.plot(*zip(*points, strict=True), marker="o", markersize=3, **style)
    for level, capacity in results.cache_sizes.items():
        axes.axvline(capacity, color="grey", linewidth=0.8, linestyle=":")
        axes.text(
            capacity,
            0.99,
            f" {level}",
            transform=axes.get_xaxis_transform(),
            va="top",
            color="grey",
        )
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.xaxis.set_major_locator(LogLocator(base=16))
    axes.xaxis.set_major_formatter(FuncFormatter(format_size))
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(axis="y", alpha=0.25)


@matplotlib.rc_context({"text.parse_math": False, "font.size": 9})
def draw_chart(runs: list[Results]) -> Figure:
    styles: dict[str, dict[str, Any]] = {
        isa: {"label": isa, "color": f"C{index}"} for index, isa in enumerate(list_isas(runs))
    }
    styles[STREAM] = {"label": "streaming limit", "color": "black", "linestyle": "--"}
    panels = [
        (run_number, results, kernel, series)
        for run_number, results in enumerate(runs, 1)
        for kernel, series in group_by_kernel(results).items()
    ]
    column_count = min(len(panels), 3)
    row_count = math.ceil(len(panels) / column_count)
    figure = Figure(figsize=(max(4 * column_count, 7), 3.3 * row_count + 0.5), layout="constrained")
    legend = {}
    for index, (run_number, results, kernel, series) in enumerate(panels, 1):
        axes = figure.add_subplot(
            row_count, column_count, index, sharey=figure.axes[0] if index > 1 else None
        )
        draw_panel(axes, series, results, styles)
        prefix = f"run {run_number}: " if len(runs) > 1 else ""
        axes.set(
            title=f"{kernel}\n{prefix}{results.context['cpu'][:44]}",
            xlabel="working set",
            ylabel="GB/s",
        )
        legend.update({str(line.get_label()): line for line in axes.get_legend_handles_labels()[0]})
    figure.legend(
        legend.values(), legend.keys(), loc="outside lower center", ncols=6, frameon=False
    )
    return figure
