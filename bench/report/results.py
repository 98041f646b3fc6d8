"""Reads what `scripts/run --benchmark_out=FILE` saved."""

import json
import math
import statistics
from collections import defaultdict
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

FORMAT_VERSION = 2
MAX_FILE_BYTES = 256 << 20
SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}
STREAM = "stream"
BASELINES = (STREAM, "fma", "sincosf")


class ResultsError(Exception):
    """A results file cannot be used. The message is shown to the user."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    bytes_moved: float
    working_set: float
    max_error: float | None

    @property
    def gigabytes_per_second(self) -> float:
        return self.bytes_moved / self.seconds / 1e9


class Metric(NamedTuple):
    """Defines one cell of a preset's table. See Metric in bench/isas/request.h."""

    table: str
    row: str
    column: str
    numerator: str
    denominator: str
    scale: float


@dataclass(frozen=True)
class Results:
    name: str
    context: dict[str, str]
    cache_sizes: dict[str, int]  # in bytes, by data cache level
    # By case (operation/type/pairing/tokens), then by implementation: an ISA or a baseline.
    cases: dict[str, dict[str, Measurement]]
    metrics: list[Metric]


def read_positive(row: dict[str, Any], key: str) -> float:
    value = float(row[key])
    if not 0 < value < math.inf:
        raise ValueError(f"{key} is {value}; it must be positive and finite")
    return value


def parse_measurement(rows: list[dict[str, Any]]) -> Measurement:
    # With --benchmark_report_aggregates_only there are no iteration rows.
    samples = [row for row in rows if row["run_type"] == "iteration"] or [
        row for row in rows if row["aggregate_name"] == "median"
    ]
    seconds = statistics.median(
        read_positive(row, "real_time") * SECONDS_PER_UNIT[row["time_unit"]] for row in samples
    )
    error = samples[0].get("largest_error")
    return Measurement(
        seconds,
        read_positive(samples[0], "bytes_moved"),
        read_positive(samples[0], "working_set"),
        None if error is None else float(error),
    )


def parse_results(name: str, document: dict[str, Any]) -> Results:
    context = document["context"]
    rows_by_name = defaultdict(list)
    for row in document["benchmarks"]:
        rows_by_name[row["run_name"]].append(row)
    if not rows_by_name:
        raise ValueError("it contains no benchmarks")
    cases: dict[str, dict[str, Measurement]] = defaultdict(dict)
    # Random interleaving saves the rows in any order. family_index is the registration order.
    for run_name, rows in sorted(rows_by_name.items(), key=lambda item: item[1][0]["family_index"]):
        operation, types, pairing, size, implementation = run_name.split("/")
        case, measurement = cases[f"{operation}/{types}/{pairing}/{size}"], parse_measurement(rows)
        # Format 1 has one streaming loop. Format 2 has several, and the limit is the fastest.
        if implementation.startswith(f"{STREAM}-"):
            implementation = STREAM
        case[implementation] = min(
            measurement, case.get(implementation, measurement), key=attrgetter("seconds")
        )
    cache_sizes = {
        f"L{int(cache['level'])}": int(cache["size"])
        for cache in context["caches"]
        if cache["type"] != "Instruction"
    }
    description = {
        key: str(context[key]) for key in ("cpu", "compiler", "shape", "threads", "date")
    }
    description["commit"] = str(context.get("commit", "unknown"))
    metrics = [
        Metric(str(table), str(row), str(column), str(numerator), str(denominator), float(scale))
        for table, row, column, numerator, denominator, scale in json.loads(
            context.get("figures", "[]")
        )
    ]
    return Results(name, description, cache_sizes, dict(cases), metrics)


def load_results(path: Path) -> Results:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ResultsError(
                f"{path} is over {MAX_FILE_BYTES >> 20} MiB, too large for saved results"
            )
        document = json.loads(data)
    except OSError as error:
        raise ResultsError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise ResultsError(f"{path} is truncated, or is not JSON: {error}") from None
    try:
        version = int(document["context"]["simdrope_format"])
    except (KeyError, TypeError, ValueError):
        raise ResultsError(
            f"{path} is not from simdrope's benchmark: its context has no simdrope_format. "
            "Save one with scripts/run --benchmark_out=FILE"
        ) from None
    if not 1 <= version <= FORMAT_VERSION:
        raise ResultsError(
            f"{path} has format {version}, and this report reads up to {FORMAT_VERSION}: "
            "update simdrope"
        )
    try:
        return parse_results(path.name, document)
    except KeyError as error:
        raise ResultsError(f"{path} is invalid: {error} is missing or unknown") from None
    except (TypeError, ValueError, AttributeError, OverflowError) as error:
        raise ResultsError(f"{path} is invalid: {error}") from None


def list_isas(runs: list[Results]) -> list[str]:
    """Returns the ISAs in the files' order, which is best first, but with scalar last."""
    names = (name for run in runs for case in run.cases.values() for name in case)
    isas = [name for name in dict.fromkeys(names) if name not in BASELINES]
    return sorted(isas, key=lambda isa: isa == "scalar")
