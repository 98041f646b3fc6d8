"""Goes through every model type of transformers."""

import copy
import inspect
import re
import warnings
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
import transformers
from transformers import CONFIG_MAPPING

from .derive import MENDS, Line, Make, default_sizes, derive, merged, rope_defaults
from .layers import derive_layers
from .probe import modeling
from .samples import Sample, samples_of
from .widths import WidthSample, derive_width_keys

PARTS = ("thinker_config", "text_config", "language_config", "llm_config")


@dataclass
class Entry:
    model_type: str
    line: Line | None = None
    without_rope: bool = False
    left_out: str = ""  # why
    not_run: str = ""  # why its whole model was not
    samples: list[Sample] = field(default_factory=list)
    width_samples: list[WidthSample] = field(default_factory=list)


def describe(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"[:150].replace("\n", " ")


def add_family(entry: Entry, make: Make, part: str | None = None, part_type: str = "") -> None:
    mends = MENDS.get(part_type or entry.model_type, {})
    make = partial(make, **mends)
    line, working = derive(make)
    working = mends | working
    if "rope_parameters" in mends:  # then it is no default
        del line["rope_theta"]
    try:
        line = merged(
            line, derive_layers(lambda **keys: make(**copy.deepcopy(working | keys)), line)
        )
    except Exception as error:
        entry.not_run = describe(error)
    line, entry.width_samples = derive_width_keys(make, line, working)
    entry.line = line | (entry.line or {})
    entry.samples = list(samples_of(make, line, working, entry.model_type))
    samples: list[Sample | WidthSample] = [*entry.samples, *entry.width_samples]
    for sample in samples:
        inner = sample.file | {"model_type": part_type or entry.model_type}
        sample.file = {"model_type": entry.model_type, part: inner} if part else inner


def add_wrapper(entry: Entry, config_class: Any, part: str) -> None:
    inner_class = type(getattr(config_class(), part))
    inner_type = inner_class.model_type
    if inner_type == entry.model_type or inner_type not in CONFIG_MAPPING:
        add_family(entry, inner_class, part, entry.model_type)
        entry.line = (entry.line or {}) | {"text": entry.model_type}
        return
    entry.line = {"text": inner_type}

    def make(**keys: Any) -> Any:
        return getattr(
            config_class(**{part: copy.deepcopy(keys) | {"model_type": inner_type}}), part
        )

    def defaults(maker: Make) -> tuple[Line, Line]:
        return default_sizes(maker), rope_defaults(maker, None)

    try:
        has_own_defaults = hasattr(inner_class(), "rope_parameters") and defaults(make) != defaults(
            inner_class
        )
    except Exception:  # the other parts' default sizes do not fit the language model's
        return
    if has_own_defaults:
        add_family(entry, make, part, inner_type)


def survey(model_type: str) -> Entry:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    entry, config_class = Entry(model_type), CONFIG_MAPPING[model_type]
    try:
        part = next((name for name in PARTS if name in config_class.sub_configs), None)
        if part:
            add_wrapper(entry, config_class, part)
        elif hasattr(config_class, "vocab_size"):
            source = inspect.getsource(modeling(config_class))
            entry.without_rope = not re.search(
                r"(?i)class \w*rotary|[=.] ?apply_\w*ro(tary|pe)|rotary_emb"
                r"|(?<![a-z])rope_|AutoModel",
                source,
            )
            if re.search(r"class \w*(Rotary|Sinusoidal)", source) and re.search(
                r"(?i)rotary", source
            ):
                add_family(entry, config_class)
    except Exception as error:
        entry.left_out = describe(error)
    return entry
