"""The Python in the README and the manual runs."""

import re

import pytest
from support import REPOSITORY, python

# They stand for the reader's own.
STAND_INS = """
import sys, types
sys.modules["torch"] = types.ModuleType("torch")
wandb = types.SimpleNamespace(log=print)
def train(): pass
"""


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/fit.md"])
def test_each_example_runs(dgx, page):
    examples = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert examples
    for example in examples:
        assert python(STAND_INS + example)
