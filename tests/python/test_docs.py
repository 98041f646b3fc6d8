import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page", ["README.md", "docs/attention.md", "docs/python.md", "tests/python/examples_0.2.md"]
)
def test_documented_examples_run(page):
    examples = re.findall(r"(?ms)^```python\n(.*?)^```", (ROOT / page).read_text())
    assert examples
    for example in examples:
        exec(example, {})
