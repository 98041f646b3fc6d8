"""The command line of the family table generator.

`derive FILE` writes the table, and saves the survey results in FILE.
`check FILE` compares the config reader with those results.
"""

import multiprocessing
import pickle
import sys
from pathlib import Path

import transformers
from transformers import CONFIG_MAPPING

from . import table
from .survey import SurveyEntry, survey_model_type


def survey_to_bytes(model_type: str) -> bytes:
    # Pickled here, because PyTorch would use one file descriptor for each tensor that is returned.
    return pickle.dumps(survey_model_type(model_type))


def derive_table(path: Path, model_types: list[str]) -> None:
    entries: dict[str, SurveyEntry] = pickle.loads(path.read_bytes()) if model_types else {}
    with multiprocessing.Pool() as pool:
        for entry in map(
            pickle.loads, pool.imap(survey_to_bytes, model_types or list(CONFIG_MAPPING.keys()))
        ):
            entries[entry.model_type] = entry
            if entry.skip_reason:
                print(f"skipped {entry.model_type}: {entry.skip_reason}", flush=True)
            if entry.whole_model_error:
                print(
                    f"{entry.model_type}: the model failed to run: {entry.whole_model_error}",
                    flush=True,
                )
    path.write_bytes(pickle.dumps(entries))
    table.write_table(list(entries.values()), transformers.__version__)


def check_reader(path: Path) -> None:
    from .check import check_all  # needs the module that is built from the table

    entries: dict[str, SurveyEntry] = pickle.loads(path.read_bytes())
    failures = list(check_all(list(entries.values())))
    if failures:
        sys.exit("\n".join(failures))
    sample_counts = [len(entry.samples) for entry in entries.values() if entry.samples]
    print(
        f"{sum(sample_counts)} configs of {len(sample_counts)} families match transformers, "
        "except for the documented departures."
    )


if __name__ == "__main__":
    if sys.argv[1] == "derive":
        derive_table(Path(sys.argv[2]), sys.argv[3:])
    else:
        check_reader(Path(sys.argv[2]))
