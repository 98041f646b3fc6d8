"""Compares the config reader with the rotations recorded from transformers."""

import contextlib
import itertools
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

import simdrope
from simdrope._rope import RotaryWidth

from .probe import POSITIONS, TOKEN_COUNT, Rotation
from .samples import Sample
from .survey import SurveyEntry
from .table import ROOT, build_specs
from .whole_model import SEQUENTIAL_POSITIONS
from .widths import WidthSample

MODELS_PAGE = ROOT / "docs/models.md"
File = dict[str, Any]
LENGTH = int(POSITIONS.max()) + 1
REJECTED_PREFIX = "rejected: "


def find_differences(
    rope: simdrope.Rope, observed: Rotation, axis_positions: torch.Tensor
) -> Iterator[str]:
    # MLA rotates one shared key, and a layer that reuses another layer's keys rotates none.
    kv_head_count = (
        rope.kv_heads if observed.offset == 0 and observed.kv_head_count else observed.kv_head_count
    )
    actual_sizes, expected_sizes = (
        (rope.heads, kv_head_count, rope.head_dim),
        (observed.head_count, observed.kv_head_count, observed.head_dim),
    )
    if actual_sizes != expected_sizes:
        yield f"heads, kv_heads and head_dim are {actual_sizes}, not {expected_sizes}"
        return
    identity = torch.eye(rope.head_dim).expand(TOKEN_COUNT, -1, -1)
    positions = (
        axis_positions[: observed.axis_count] if observed.axis_count > 1 else axis_positions[0]
    )
    window = slice(observed.offset, observed.offset + observed.matrices.shape[1])
    expected = identity.double().clone()
    expected[:, window, window] = observed.matrices
    actual = rope.apply(identity, positions=positions).double()
    # Position 1 has a relative tolerance, because its low-frequency angles are tiny. The other
    # positions have an absolute tolerance that covers transformers' fp32 angle error.
    if not torch.allclose(actual[1], expected[1], rtol=1e-4, atol=5e-9) or not torch.allclose(
        actual, expected, atol=2e-4
    ):
        yield f"the rotation differs by {float((actual - expected).abs().max()):.2g}"
    if (
        observed.offset
        and observed.softmax_scale
        and not math.isclose(
            observed.softmax_scale * observed.head_dim**0.5, rope.softmax_multiplier
        )
    ):
        yield f"the softmax multiplier is {rope.softmax_multiplier}"


def read_as_transformers(file: File, **layer_selector: Any) -> simdrope.Rope:
    """Reads with the default rotary_width, and with "transformers" only if the error advises it."""
    try:
        return simdrope.Rope.from_config(file, seq_len=LENGTH, **layer_selector)
    except ValueError as error:
        if "rotary_width" not in str(error):
            raise
    return simdrope.Rope.from_config(
        file, seq_len=LENGTH, rotary_width="transformers", **layer_selector
    )


def read_width(file: File, type_name: str | None, rotary_width: RotaryWidth | None) -> int | str:
    """The number of rotated elements, or the error message."""
    try:
        rope = simdrope.Rope.from_config(file, type_name, LENGTH, rotary_width=rotary_width)
    except (ValueError, simdrope.NoRope) as error:
        return str(error)
    return 2 * sum(1 for frequency in rope.frequencies if frequency)


def check_widths(sample: WidthSample) -> Iterator[str]:
    """The default must give transformers' width, or an error if the file's width differs."""
    for type_name, expected in sample.widths.items():
        default, stated, actual = (
            read_width(sample.file, type_name, rotary_width)
            for rotary_width in (None, "config", "transformers")
        )
        if isinstance(actual, str) and isinstance(default, str):
            continue  # rejected for a cause other than the width
        if actual != expected:
            yield f'{type_name}: rotary_width="transformers" gives {actual}, not {expected}'
        elif default != expected and (stated == expected or "rotary_width" not in str(default)):
            yield f"{type_name}: the default gives {default}, and transformers {expected}"
        elif default == expected != stated:
            yield f'{type_name}: the default hides that rotary_width="config" gives {stated}'


def compare_rotation(file: File, observed: Rotation | None, **layer_selector: Any) -> Iterator[str]:
    try:
        rope = read_as_transformers(file, **layer_selector)
        positions = SEQUENTIAL_POSITIONS if "layer" in layer_selector else POSITIONS
        yield from (
            find_differences(rope, observed, positions) if observed else ["expected no RoPE"]
        )
    except simdrope.NoRope:
        yield from ["expected RoPE, but the reader reports none"] if observed else []
    except ValueError as error:
        yield from [] if "learned" in str(error) and observed else [f"{REJECTED_PREFIX}{error}"]


def check_by_type(sample: Sample, type_name: str | None, file: File) -> Iterator[str]:
    """Uses the whole-model run, if there is one, to decide whether the type's layers rotate."""
    layers = zip(
        sample.rotations_by_index or [], sample.types or itertools.repeat(None), strict=False
    )
    rotating = {bool(observed) for observed, name in layers if name == type_name}
    failures = list(
        compare_rotation(
            file,
            None if rotating == {False} else sample.rotations_by_type[type_name],
            layer_type=type_name,
        )
    )
    if rotating == {True, False} and type_name is not None:
        observed = sample.rotations_by_type[type_name]
        if "only some" not in "".join(failures) and not (
            observed and observed.has_learned_frequencies
        ):
            yield f"expected an error, because only some layers of type {type_name} rotate"
    elif rotating == {True} or "only some" not in "".join(failures):
        yield from failures


def check_by_index(sample: Sample, file: File) -> Iterator[str]:
    rotations = sample.rotations_by_index or []
    for index, observed in enumerate(rotations):
        yield from (
            f"{failure} (layer {index})"
            for failure in compare_rotation(file, observed, layer=index)
        )
    with contextlib.suppress(ValueError):
        simdrope.Rope.from_config(file, seq_len=LENGTH, layer=len(rotations))
        yield f"layer={len(rotations)} was accepted, but the model has {len(rotations)} layers"


def list_checks(
    sample: Sample, has_known_layers: bool
) -> Iterator[tuple[str, Callable[[File], Iterator[str]]]]:
    yield from (
        (str(type_name), partial(check_by_type, sample, type_name))
        for type_name in sample.rotations_by_type
    )
    if sample.rotations_by_index and has_known_layers:
        yield "by index", partial(check_by_index, sample)


def remove_key(file: File, key: str) -> File:
    return {
        name: remove_key(value, key) if isinstance(value, dict) and key not in file else value
        for name, value in file.items()
        if name != key
    }


def read_listed_departures() -> set[tuple[str, str]]:
    """Returns (key, model type) pairs from the docs. The type is "any" if a row names none."""
    section = MODELS_PAGE.read_text().split("## Departures from transformers")[1].split("\n#")[0]
    rows = [line.split("|")[1:3] for line in section.splitlines() if line.startswith("| `")]
    find_names = partial(re.findall, r"`([\w-]+)`")
    return {
        (key, model_type)
        for keys, types in rows
        for key in find_names(keys)
        for model_type in find_names(types) or ["any"]
    }


def check_all(entries: list[SurveyEntry]) -> Iterator[str]:
    departures: set[tuple[str, str]] = set()
    specs = build_specs(entries)
    for entry in entries:
        for width_sample in entry.width_samples:
            for width_failure in check_widths(width_sample):
                yield f"{entry.model_type}, {width_sample.file}, {width_failure}"
        for sample in entry.samples:
            for check_name, run_check in list_checks(
                sample, "has_known_layers" in specs[entry.model_type]
            ):
                failure = next(run_check(sample.file), None)
                # The reader may reject a config that was synthesized to test one key. Any other
                # mismatch in such a config is attributed to that key.
                is_synthetic = sample.name in sample.tried_keys
                if not failure or (is_synthetic and failure.startswith(REJECTED_PREFIX)):
                    continue
                ignored_keys = [
                    key
                    for key in sample.tried_keys
                    if is_synthetic or not any(run_check(remove_key(sample.file, key)))
                ]
                departures.update((key, entry.model_type) for key in ignored_keys[:1])
                if not ignored_keys:
                    yield f"{entry.model_type}, {sample.name}, {check_name}: {failure}"
    listed = read_listed_departures()
    for key, model_type in sorted(departures - listed):
        if (key, "any") not in listed:
            yield f"transformers ignores {key} in {model_type}, but {MODELS_PAGE.name} omits that"
    for key, model_type in sorted(listed - departures - {(key, "any") for key, _ in departures}):
        yield f"{MODELS_PAGE.name} lists {key} in {model_type}, but no departure was found"
