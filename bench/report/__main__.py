"""Converts files saved by `scripts/run --benchmark_out=FILE` to a Markdown table and a chart."""

import argparse
import sys
from pathlib import Path

from .chart import draw_chart
from .document import format_document
from .publish import publish_results
from .results import ResultsError, load_results

MAX_FILE_COUNT = 32


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/report", description=__doc__)
    parser.add_argument("files", metavar="FILE", type=Path, nargs="*")
    parser.add_argument(
        "--publish", action="store_true", help="instead, rewrite the docs' tables from docs/results"
    )
    parser.add_argument(
        "--output",
        metavar="DIRECTORY",
        type=Path,
        default=Path("build/report"),
        help="where to write report.md and chart.png (default: build/report)",
    )
    arguments = parser.parse_args()
    if arguments.publish == bool(arguments.files):
        parser.error("pass either FILE arguments or --publish")
    if arguments.publish:
        publish_results()
        return
    if len(arguments.files) > MAX_FILE_COUNT:
        parser.error(f"{len(arguments.files)} files were given; the maximum is {MAX_FILE_COUNT}")
    runs = [load_results(path) for path in arguments.files]
    text = format_document(runs, "chart.png")
    figure = draw_chart(runs)
    arguments.output.mkdir(parents=True, exist_ok=True)
    figure.savefig(arguments.output / "chart.png", dpi=100)
    (arguments.output / "report.md").write_text(text, encoding="utf-8", errors="replace")
    # Text from a results file may have characters that the terminal cannot encode.
    sys.stdout.buffer.write(f"{text}\n".encode(sys.stdout.encoding, errors="backslashreplace"))
    print(f"Wrote report.md and chart.png in {arguments.output}", file=sys.stderr)


if __name__ == "__main__":
    try:
        main()
    except (ResultsError, OSError) as error:
        sys.exit(f"error: {error}")
