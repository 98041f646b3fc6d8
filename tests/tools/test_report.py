"""Tests simdrope_bench as a command, and scripts/report on the results that it saves."""

import json
import math
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from report.chart import draw_chart
from report.document import format_document
from report.presets import compute_tables, format_value
from report.publish import PAGES, regenerate_tables
from report.results import ResultsError, load_results

ROOT = Path(__file__).parents[2]
# Saved results must open in every later release, so these files never change.
FORMAT_1 = Path(__file__).parent / "data/format-1.json"
# It has cells of every table that a format 2 preset ever made, including removed presets.
FORMAT_2 = Path(__file__).parent / "data/format-2.json"


@pytest.fixture(scope="module")
def run_bench():
    subprocess.run([ROOT / "scripts/run", "--help"], check=True, capture_output=True)
    return lambda *arguments, **options: subprocess.run(
        [ROOT / "build/bench/simdrope_bench", *arguments], **options, capture_output=True, text=True
    )


def write_edited_results(tmp_path, edit):
    document = json.loads(FORMAT_1.read_text())
    edit(document)
    (tmp_path / "edited.json").write_text(json.dumps(document))
    return tmp_path / "edited.json"


def test_times_saves_and_reports_custom_shape(run_bench, tmp_path):
    saved = tmp_path / "run.json"
    shape = ["--heads=3", "--kv-heads=1", "--head-dim=80", "--rotary-dim=32", "--tokens=2"]
    result = run_bench(
        *shape, "--types=bf16", "--benchmark_repetitions=2", f"--benchmark_out={saved}"
    )
    assert "3 + 1 heads of 80 (32 rotated)" in result.stdout
    scalar = load_results(saved).cases["apply/bf16/half/2"]["scalar"]
    assert scalar.bytes_moved == 2 * 2 * 4 * 32 * 2
    assert 1e-4 < scalar.max_error < 2**-8

    subprocess.run(
        [sys.executable, "-m", "report", saved, FORMAT_1, "--output", tmp_path], check=True
    )
    assert "| apply/bf16/half/2 | 1 |" in (tmp_path / "report.md").read_text()
    assert (tmp_path / "chart.png").read_bytes().startswith(b"\x89PNG")


def test_reads_shape_from_config(run_bench, tmp_path):
    (tmp_path / "config.json").write_text(
        '{"model_type": "qwen3_vl_text", "num_attention_heads": 2}'
    )
    result = run_bench(
        f"--config={tmp_path}/config.json",
        "--tokens=3",
        "--benchmark_filter=^apply/f32",
        f"--benchmark_out={tmp_path}/run.json",
    )
    assert "2 + 2 heads of 128" in result.stdout
    assert load_results(tmp_path / "run.json").cases["apply/f32/half/3"]["scalar"].max_error < 4e-7


def test_lists_and_selects_config_layers(run_bench, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "smollm3", "num_hidden_layers": 4}')
    config = f"--config={tmp_path}/config.json"
    assert run_bench(config, "--list-layers").stdout.splitlines() == [
        "layer 0: half, 128 of 128 elements, base 2e+06",
        "layer 1: as layer 0",
        "layer 2: as layer 0",
        "layer 3: no RoPE",
    ]
    assert "only some" in run_bench(config).stderr
    assert "no RoPE" in run_bench(config, "--layer=3").stderr
    assert (
        "16 + 4 heads"
        in run_bench(config, "--layer=2", "--tokens=1", "--benchmark_filter=^apply/f32").stdout
    )


@pytest.mark.parametrize(
    ("argument", "expected_message"),
    [
        ("--config=missing.json", "cannot read missing.json"),
        ("--isas=avx9", "available: "),
        ("--types=f64", "f64 not in"),
        ("--tokens=1,x", "--tokens"),
        ("--head-dim=7", "rotary_dim is 7"),
        ("--rotary-dim=256", "head_dim is 128"),
        ("--tokens=16000000", "8 GiB"),
        ("--threads=9999", "CPUs"),
        ("--length=9", "--length requires --config"),
        ("--benchmark_repetitions=0", "--benchmark_repetitions"),
        ("--benchmark_format=xml", "invalid value"),
        ("--benchmark_out=/no/such/directory/x", "cannot write"),
        ("--preset=costs", "costs was removed. Use parts"),
        ("--preset=unknown", "unknown not in"),
        ("--nonsense", "--help"),
        ("--benchmark_filter=nothing", "--benchmark_list_tests"),
    ],
)
def test_rejects_invalid_options(run_bench, argument, expected_message):
    result = run_bench(argument)
    assert result.returncode == 1
    assert expected_message in result.stderr


QUICK_OPTIONS = ["--tokens=1", "--types=f32", "--pairings=half", "--benchmark_repetitions=2"]


def test_failed_run_keeps_existing_file_and_failed_save_is_an_error(run_bench, tmp_path):
    (tmp_path / "old.json").write_text("user data")
    assert (
        run_bench("--benchmark_filter=nomatch", f"--benchmark_out={tmp_path}/old.json").returncode
        == 1
    )
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("old.json", "user data")
    ]
    full = run_bench(*QUICK_OPTIONS, "--benchmark_out=/dev/full")
    assert (full.returncode, "cannot write /dev/full" in full.stderr) == (1, True)


def test_summary_is_short_and_limit_is_fastest_stream(run_bench, tmp_path):
    lines = run_bench(*QUICK_OPTIONS, f"--benchmark_out={tmp_path}/run.json").stdout.splitlines()
    assert len(lines) < 15
    assert {"f32/half/1", "store/f32/half/1", "shift/f32/half/1"} <= {
        line.split(" ")[0] for line in lines
    }
    assert "apply_table/f32/half/1" in run_bench(*QUICK_OPTIONS, "--details").stdout

    rows = json.loads((tmp_path / "run.json").read_text())["benchmarks"]
    stream_times = [
        row["real_time"] for row in rows if re.match(r"apply/.*/stream-.*_median", row["name"])
    ]
    cases = load_results(tmp_path / "run.json").cases
    assert (len(stream_times), min(stream_times)) == (
        3,
        pytest.approx(cases["apply/f32/half/1"]["stream"].seconds * 1e9),
    )
    for operation in "store", "shift":
        assert 0 < cases[f"{operation}/f32/half/1"]["scalar"].max_error < 2e-6


def test_preset_prints_same_tables_as_its_saved_file(run_bench, tmp_path):
    (tmp_path / "json.py").write_text("raise SystemExit(0)")  # must not be imported
    result = run_bench(
        "--preset=limits,parts,store",
        "--benchmark_filter=(f32|bf16)/half/1[+]",
        "--benchmark_repetitions=1",
        "--benchmark_out=run.json",
        cwd=tmp_path,
    )
    assert result.returncode == 0
    tables = compute_tables(load_results(tmp_path / "run.json"))
    assert len(tables) == 4
    for cells in tables.values():
        for title, row in cells.items():
            first_cell = format_value(next(iter(row.values())))
            assert re.search(rf"\| {re.escape(title)} +\| {first_cell} +\|", result.stdout), title


def test_only_preset_tables_need_python(run_bench, tmp_path):
    environment = os.environ | {"PATH": str(tmp_path)}
    assert "GB/s by ISA" in run_bench(*QUICK_OPTIONS, env=environment).stdout
    result = run_bench("--preset=parts", env=environment)
    assert result.returncode == 1
    assert "--preset needs python3" in result.stderr
    assert "Timing" not in result.stderr


def test_escapes_non_ascii_text_on_ascii_terminal(tmp_path):
    saved = write_edited_results(tmp_path, lambda file: file["context"].update(cpu="Xeon\u00ae"))
    command = [sys.executable, "-m", "report", saved, "--output", tmp_path]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert rb"Xeon\xae" in printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_published_tables_match_saved_results(page):
    text = page.read_text(encoding="utf-8")
    assert regenerate_tables(text) == text


def test_loads_every_row_of_format_1():
    results = load_results(FORMAT_1)
    rows = json.loads(FORMAT_1.read_text())["benchmarks"]
    medians = {
        row["run_name"]: row["real_time"] for row in rows if row.get("aggregate_name") == "median"
    }
    actual = {
        f"{name}/{implementation}": measurement.seconds * 1e9
        for name, case in results.cases.items()
        for implementation, measurement in case.items()
    }
    assert actual == pytest.approx(medians)
    assert results.cache_sizes == {"L1": 48 << 10, "L2": 1 << 20, "L3": 32 << 20}


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_2], ids=lambda path: path.stem)
def test_report_shows_every_saved_case_and_table_cell(tmp_path, path):
    subprocess.run([sys.executable, "-m", "report", path, "--output", tmp_path], check=True)
    report = (tmp_path / "report.md").read_text()
    cells = {}  # by (the table's first heading, row, column)
    for table in re.findall(r"(?m)(?:^\|.*\n)+", report):
        headings, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
        for row in rows:
            for column, text in zip(headings, row, strict=True):
                cells[headings[0], row[0], column] = text

    document = json.loads(path.read_text())
    seconds = {}
    for row in document["benchmarks"]:
        if row.get("aggregate_name") == "median":
            name = re.sub("/stream-.*", "/stream", row["run_name"])
            seconds[name] = min(row["real_time"] / 1e9, seconds.get(name, math.inf))
            case, implementation = name.rsplit("/", 1)
            assert float(cells["operation/type/pairing/tokens", case, implementation]) > 0
    assert seconds
    metrics = json.loads(document["context"].get("figures", "[]"))
    assert bool(metrics) == (path == FORMAT_2)
    for table, row, column, numerator, denominator, scale in metrics:
        expected = scale * seconds[numerator] / (seconds[denominator] if denominator else 1)
        assert cells[table, row, column] == format_value(expected)


def test_chart_shows_isas_limit_and_cache_sizes():
    (axes,) = draw_chart([load_results(FORMAT_1)]).axes
    assert axes.get_legend_handles_labels()[1] == ["avx2", "scalar", "streaming limit"]
    assert [text.get_text().strip() for text in axes.texts] == ["L1", "L2", "L3"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_loads_windows_encodings(tmp_path, encoding):
    (tmp_path / "saved.json").write_text(FORMAT_1.read_text(), encoding=encoding, newline="\r\n")
    assert load_results(tmp_path / "saved.json").cases == load_results(FORMAT_1).cases


def test_escapes_markup_from_results_file(tmp_path):
    results = [
        load_results(
            write_edited_results(
                tmp_path, lambda file: file["context"].update(cpu="$\\x{$ <i>|\n#")
            )
        )
    ]
    assert r"\$\\x{\$ \<i\>\| \#" in format_document(results, "chart.png")
    draw_chart(results).savefig(tmp_path / "chart.png")


@pytest.mark.parametrize(
    ("edit", "expected_message"),
    [
        (lambda file: file["context"].pop("simdrope_format"), "not from simdrope"),
        (lambda file: file["context"].update(simdrope_format="3"), "has format 3"),
        (lambda file: file["benchmarks"].clear(), "no benchmark"),
        (lambda file: file["benchmarks"][0].update(real_time=0), "real_time is 0"),
        (lambda file: file["benchmarks"][0].pop("working_set"), "'working_set' is missing"),
    ],
)
def test_rejects_foreign_and_invalid_files(tmp_path, edit, expected_message):
    with pytest.raises(ResultsError, match=expected_message):
        load_results(write_edited_results(tmp_path, edit))


@pytest.mark.parametrize(
    "text", [FORMAT_1.read_text()[:3000], "", "[" * 100000], ids=["truncated", "empty", "deep"]
)
def test_rejects_truncated_files(tmp_path, text):
    (tmp_path / "truncated.json").write_text(text)
    with pytest.raises(ResultsError, match="truncated"):
        load_results(tmp_path / "truncated.json")
