"""Writes the reader's table, as C++ that fills in the structs of src/config/families.h."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .additions import ADDITIONS, LIKE, deep_merge
from .derive import Line
from .survey import Entry

ROOT = Path(__file__).resolve().parents[3]

# A line's keys, and the members that hold them.
DEFAULTS = (
    "rope_theta",
    "partial_rotary_factor",
    "rotary_dim",
    "hidden_size",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "qk_nope_head_dim",
    "qk_rope_head_dim",
    "max_position_embeddings",
    "original_max_position_embeddings",
    "num_hidden_layers",
)
RENAMED = {
    "last": "slice_ends_head",
    "reversed": "turns_backwards",
    "reads_interleave": "reads_rope_interleave",
    "softmax": "mscale_scales_softmax",
    "own_labels": "has_own_type_names",
}
STATEMENTS = {
    "no_rope": "rotates = false",
    "unscaled": "flat_block = FlatBlock::kIsForOthers",
    "only_nested": "flat_block = FlatBlock::kIsUnclear",
}
# In a default block, these repeat what the line has elsewhere.
REPEATED = ("type", "max_position_embeddings", "mrope_section")


def literal(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ", ".join(map(literal, value)) + "}"
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def constant(name: str) -> str:
    return "k" + name.title().replace("_", "") if name else "nullptr"


def pattern_statements(pattern: Line) -> Iterator[str]:
    for key, value in pattern.items():
        if key == "list":
            own_key, holds, *types = value
            fields = [literal(own_key), f"Pattern::List::{constant(holds)}", *map(constant, types)]
            text = "{" + ", ".join(fields) + "}"
        elif key == "assumes":
            text = literal([list(item) for item in value.items()])
        elif key in ("first", "cycle"):
            text = "{" + ", ".join(map(constant, value)) + "}"
        else:
            text = constant(value) if key == "last" else literal(value)
        yield f"pattern.{key} = {text}"


def axes_statements(axes: str) -> Iterator[str]:
    yield f"axes = SIMDROPE_{'PER_PAIR' if axes.isdigit() else axes.upper()}"
    if axes.isdigit():
        yield f'axis_of_pair = "{axes}"'


def statements(line: Line, of_a_type: bool = False) -> Iterator[str]:
    for key, own in line.get("keys", {}).items():
        yield f'{key}.key = "{own}"'
        if of_a_type and key in line:
            yield f"{key}.only_own_key = true"
    for key, value in line.items():
        if key in DEFAULTS:
            yield f"{key}.value = {literal(value)}"
        elif key in STATEMENTS:
            yield STATEMENTS[key]
        elif key == "pairing":
            yield f"pairing = SIMDROPE_{value.upper()}"
        elif key == "axes":
            yield from axes_statements(value)
        elif key == "pattern":
            yield from pattern_statements(value)
        elif key == "width_keys":
            for name, sources in value.items():
                yield from ["width_keys.splits_blocks = true"] if name == "unsplit_block" else []
                yield from [f"width_keys.{name} = {literal(sources)}"] if sources else []
        elif key == "only_if":
            ((switch, on),) = value.items()
            yield f'switch_key = "{switch}"'
            yield from [] if on is True else [f'switch_value = "{on}"']
        elif key in ("rope_parameters", "gaps", "in_block"):
            prefix = {"rope_parameters": "block.", "gaps": "gaps.", "in_block": ""}[key]
            for name, each in value.items():
                if key != "rope_parameters" or name not in REPEATED:
                    yield f"{prefix}{name} = {literal(each)}"
        elif key not in ("keys", "layers"):
            yield f"{RENAMED.get(key, key)} = {literal(value)}"


def row(name: str, line: Line) -> str:
    parts = [f"f.{each};" for each in statements(line)]
    for layer_type, layer in line.get("layers", {}).items():
        own = "".join(f" t.{each};" for each in statements(layer, of_a_type=True))
        add = f"f.AddType({constant(layer_type)});"
        parts.append(f"{{ LayerDefaults& t = {add}{own} }}" if own else add)
    return f'{{"{name}", [](Family& f) {{ {" ".join(parts)} }}}},\n'


def lines_of(entries: list[Entry]) -> dict[str, Line]:
    lines = {
        entry.model_type: deep_merge(entry.line, ADDITIONS.get(entry.model_type, {}))
        for entry in entries
        if entry.line
    }

    def leads_to_rope(line: Line | None) -> bool:
        return line is not None and ("pairing" in line or leads_to_rope(lines.get(line["text"])))

    lines = {name: line for name, line in lines.items() if leads_to_rope(line)}
    lines |= {name: lines[like] | {"has_own_code": True} for name, like in LIKE.items()}
    return dict(sorted(lines.items()))


def source(entries: list[Entry], version: str) -> str:
    families = "".join(row(name, line) for name, line in lines_of(entries).items())
    others = ", ".join(
        f'"{name}"' for name in sorted(each.model_type for each in entries if each.without_rope)
    )
    return (
        f"// Made by scripts/dev/derive-families from transformers {version}. See families.h.\n"
        f"constexpr Row kFamilies[] = {{\n{families}}};\n\n"
        "constexpr const char* kWithoutRope[] = {\n"
        f"{textwrap.fill(others, 100, break_on_hyphens=False)}}};\n"
    )


def write(entries: list[Entry], version: str) -> None:
    (ROOT / "src/config/families.inc").write_text(source(entries, version))
