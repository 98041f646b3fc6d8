"""Formats the gate's results as text, Markdown and JSON."""

import json
from collections import Counter
from dataclasses import asdict, dataclass

from report.markdown import escape_text, format_table

from .comparison import CONFIDENCE, CaseResult, ComparisonStatus, Estimate, compute_exit_status

OUTCOMES = ("no regression", "regression", "inconclusive")  # indexed by exit status
HEADINGS = [
    "status",
    "case",
    "metric",
    "change",
    f"{CONFIDENCE:.0%} interval",
    "control",
    "widened threshold",
]
# Users parse the JSON, so its keys are fixed. These differ from the names of the fields.
JSON_KEYS = {
    "results": "findings",
    "metric": "measure",
    "status": "verdict",
    "is_widened": "widened",
}


def format_change(estimate: Estimate | None) -> str:
    return f"{estimate.change:+.1%}" if estimate else ""


def format_row(result: CaseResult) -> list[str]:
    estimate = result.candidate
    interval = "" if estimate is None else "exact"
    if estimate and result.control:
        interval = f"{estimate.low:+.1%} to {estimate.high:+.1%}"
    return [
        result.status.value,
        result.case,
        result.metric,
        format_change(estimate),
        interval,
        format_change(result.control),
        f"{100 * result.threshold:g}%, for noise" if result.is_widened else "",
    ]


@dataclass(frozen=True)
class Summary:
    base: str
    candidate: str
    threshold: float
    results: list[CaseResult]
    notes: list[str]

    @property
    def exit_status(self) -> int:
        return compute_exit_status(self.results)

    def format_headline(self) -> str:
        return (
            f"{OUTCOMES[self.exit_status].capitalize()}: {self.candidate} against {self.base}, "
            f"threshold {100 * self.threshold:g}%"
        )

    def format_rows(self) -> list[list[str]]:
        """Returns a row for each case that changed or was noisy, the most severe first."""

        def get_sort_key(result: CaseResult) -> tuple[int, float]:
            magnitude = abs(result.candidate.change) if result.candidate else 0
            return list(ComparisonStatus).index(result.status), -magnitude

        return [
            format_row(result)
            for result in sorted(self.results, key=get_sort_key)
            if result.status is not ComparisonStatus.UNCHANGED or result.is_widened
        ]

    def format_footer(self) -> list[str]:
        lines = []
        for metric in dict.fromkeys(result.metric for result in self.results):
            counts = Counter(
                result.status.value for result in self.results if result.metric == metric
            )
            totals = ", ".join(f"{count} {status}" for status, count in counts.items())
            lines.append(f"By {metric}: {totals}.")
        return lines + self.notes

    def format_text(self) -> str:
        rows = self.format_rows()
        rows = [HEADINGS, *rows] if rows else []
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, *self.format_footer(), self.format_headline()])

    def format_markdown(self) -> str:
        rows = self.format_rows()
        paragraphs = [
            f"### {escape_text(self.format_headline())}",
            *([format_table(HEADINGS, rows)] if rows else []),
            *map(escape_text, self.format_footer()),
        ]
        return "\n\n".join(paragraphs) + "\n"

    def format_json(self) -> str:
        fields = asdict(
            self,
            dict_factory=lambda items: {JSON_KEYS.get(key, key): value for key, value in items},
        )
        return json.dumps({"outcome": OUTCOMES[self.exit_status], **fields}, indent=1) + "\n"
