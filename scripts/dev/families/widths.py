"""Finds the keys from which transformers takes a rotary width. See WidthKeys in families.h.

Each probe sets one key and counts the elements that the attention module then rotates. A key with
which transformers raises an exception counts as not read.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from .derive import Line, Make, is_mla
from .probe import Rotation, observe

Label = str | None
Widths = dict[Label, int]

FRACTION = "partial_rotary_factor"
MLA_WIDTH = "qk_rope_head_dim"
WIDTH_KEYS = ("rotary_dim", "attn_rotary_emb", MLA_WIDTH)
# Few families read any of these, so one probe sets them all first.
RARE_KEYS = (
    "rotary_pct",
    "rope_pct",
    "rotary_emb_fraction",
    "rotary_percentage",
    "rope_percent",
    *WIDTH_KEYS,
)
PER_LAYER_KEYS = tuple(f"per_layer.{key}" for key in (FRACTION, "rotary_dim", MLA_WIDTH))
# The members of WidthKeys, each with the rule of the block that the file states.
CONTEXTS: dict[str, Line | None] = {
    "plain_block": {"rope_type": "default"},
    "no_block": None,
    "scaled_block": {"rope_type": "linear", "factor": 2.0},
    "proportional_block": {"rope_type": "proportional"},
    "unsplit_block": {"rope_type": "linear", "factor": 2.0},
}


@dataclass
class WidthSample:
    file: Line
    widths: Widths  # as transformers rotates


def count_rotated_elements(rotation: Rotation) -> int:
    off_diagonal = rotation.matrices * (1 - torch.eye(rotation.matrices.shape[-1]))
    return int(off_diagonal.abs().sum((0, 2)).count_nonzero())


class WidthProbe:
    """Builds files for one family, runs them, and records each result as a sample."""

    def __init__(self, make: Make, line: Line, working: Line) -> None:
        self.make = make
        self.samples: list[WidthSample] = []
        self.has_axes = any("axes" in each for each in (line, *line.get("layers", {}).values()))
        config = make(**copy.deepcopy(working))
        self.results: dict[str, Widths] = {}
        rotations = {label: seen for label, seen in observe(config).items() if seen}
        self.head_dims = {label: seen.head_dim for label, seen in rotations.items()}
        self.usual_widths = {
            label: count_rotated_elements(seen) for label, seen in rotations.items()
        }
        self.is_mla = is_mla(config)
        self.mla_plain_dim: int = config.to_dict().get("qk_nope_head_dim", 0)
        self.blocks: Line = getattr(config, "rope_parameters", None) or {}
        self.is_nested = any(isinstance(block, dict) for block in self.blocks.values())
        self.base_file = {key: value for key, value in working.items() if key != FRACTION}
        # Fewer layers build faster, but each type of layer must remain.
        for count in (2, 6) if "num_hidden_layers" not in working else ():
            if self.observe_widths(working | {"num_hidden_layers": count}) == self.usual_widths:
                self.base_file["num_hidden_layers"] = count
                config = make(**copy.deepcopy(working | self.base_file))
                break
        overrides = config.to_dict().get("per_layer_config") or {}
        self.layer_overrides: dict[int, Line] = {i: {} for i in range(config.num_hidden_layers)}
        self.layer_overrides |= {int(index): keys for index, keys in overrides.items()}

    def observe_widths(self, file: Line) -> Widths:
        """Empty if transformers raises an exception."""
        if repr(file) not in self.results:
            try:
                rotations = observe(self.make(**copy.deepcopy(file)))
            except Exception:
                rotations = {}
            widths = {
                label: count_rotated_elements(seen) for label, seen in rotations.items() if seen
            }
            self.results[repr(file)] = widths
            self.samples.append(WidthSample(file, widths))
        return self.results[repr(file)]

    def build_blocks(self, keys: Line) -> Line:
        """A rope_parameters of the family's own form, with `keys` and without its default width."""

        def build_block(usual: Line) -> Line:
            return {"rope_theta": usual.get("rope_theta", 10000.0)} | keys

        if not self.is_nested:
            return build_block(self.blocks)
        return {name: block and build_block(block) for name, block in self.blocks.items()}

    def add_layer_keys(self, overrides: Line, keys: Line) -> Line:
        """In MLA, also sets head_dim, which must be the sum of the two sizes."""
        merged = overrides | keys
        if self.is_mla:
            plain_dim = merged.get("qk_nope_head_dim", self.mla_plain_dim)
            merged["head_dim"] = plain_dim + merged[MLA_WIDTH]
        return merged

    def build_file(self, context: str, fractions: dict[str, float], head_dim: int) -> Line:
        """A file in which each key of `fractions` states that fraction of `head_dim`."""
        file, rule = dict(self.base_file), CONTEXTS[context]
        if rule and self.has_axes and fractions and context != "proportional_block":
            pair_count = int(head_dim * next(iter(fractions.values()))) // 2
            third = pair_count // 3
            rule = rule | {"mrope_section": [pair_count - 2 * third, third, third]}
        if context == "unsplit_block":
            file["rope_scaling"] = rule
        elif rule:
            file["rope_parameters"] = self.build_blocks(rule)
        layer_keys: Line = {}
        for source, fraction in fractions.items():
            key = source.removeprefix("per_layer.")
            value = int(head_dim * fraction) if key in WIDTH_KEYS else fraction
            if source != key:
                layer_keys[key] = value
            elif not rule or not source.endswith("block"):
                file[key] = value
            elif context == "unsplit_block":
                file["rope_scaling"] = rule | {FRACTION: value}
            else:
                file["rope_parameters"] = self.build_blocks(rule | {FRACTION: value})
                if source == "shadowed_block":
                    file["rope_scaling"] = self.build_blocks(rule)
        if layer_keys:
            file["per_layer_config"] = {
                str(index): self.add_layer_keys(keys, layer_keys)
                for index, keys in self.layer_overrides.items()
            }
        return file

    def find_read_keys(self, context: str, label: Label, inherited: list[str]) -> list[str]:
        """`inherited` is the result for a plain block, which applies where no probe can run."""
        head_dim = self.head_dims[label]

        def measure(fractions: dict[str, float]) -> int | None:
            return self.observe_widths(self.build_file(context, fractions, head_dim)).get(label)

        default_width = measure({})
        fraction = next(
            each
            for multiple in (4, 2)
            for each in (0.5, 0.25, 0.75)
            if int(head_dim * each) % multiple == 0 and int(head_dim * each) != default_width
        )

        def is_read(source: str) -> bool:
            width = measure({source: fraction})
            if width is None and source == MLA_WIDTH and self.is_mla:
                return True  # other sizes must change with it
            # The default mrope_section fits one width, and some families reject some rules.
            if width is None and (self.has_axes if context == "no_block" else not default_width):
                return source in inherited
            return width == int(head_dim * fraction)

        def list_candidates() -> Iterator[str]:
            if not self.is_mla:  # where only qk_rope_head_dim sets the width
                if context == "unsplit_block":
                    yield "block"
                elif context != "no_block":
                    yield from ("block", "shadowed_block")
                yield FRACTION
            for group in RARE_KEYS, PER_LAYER_KEYS:
                if self.is_mla:
                    yield group[-1]
                elif not default_width or measure(dict.fromkeys(group, fraction)) != default_width:
                    yield from group

        sources = [source for source in list_candidates() if is_read(source)]
        loses_default = default_width == head_dim != self.usual_widths[label]
        return [*sources, "no_default"] if loses_default else sources

    def sample_conflicting_keys(self) -> None:
        """Files with several widths, with which check.py tests the order of precedence."""
        head_dim = next(iter(self.head_dims.values()))
        for fractions in (
            {"block": 0.5, FRACTION: 0.25, "rotary_pct": 0.75},
            {FRACTION: 0.5, "rotary_pct": 0.25, "rotary_dim": 0.75},
        ):
            self.observe_widths(self.build_file("plain_block", fractions, head_dim))


def derive_width_keys(make: Make, line: Line, working: Line) -> tuple[Line, list[WidthSample]]:
    """Returns `line` with the family's width keys, and the files that were run."""
    probe, line = WidthProbe(make, line, working), copy.deepcopy(line)
    by_label: dict[Any, Line] = {label: {} for label in probe.head_dims}
    for label, keys in by_label.items():
        for context in CONTEXTS:
            if context != "unsplit_block" or probe.is_nested:
                keys[context] = probe.find_read_keys(context, label, keys.get("plain_block", []))
    first = next(iter(by_label.values()))
    if all(keys == first for keys in by_label.values()):
        line["width_keys"] = first
    else:
        for label, keys in by_label.items():
            line["layers"][label]["width_keys"] = keys
    probe.sample_conflicting_keys()
    return line, probe.samples
