"""The Python in the README and the manual runs."""

import re

import pytest
from support import REPOSITORY, python

# They stand for the reader's own.
STAND_INS = """
import sys, types
torch = sys.modules["torch"] = types.ModuleType("torch")
torch.cuda = types.SimpleNamespace(is_initialized=lambda: False, get_arch_list=lambda: ["sm_80", "sm_90"])
torch.version = types.SimpleNamespace(cuda="12.8")
wandb = types.SimpleNamespace(log=print)
def train(): pass
"""


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_each_example_runs(dgx, page):
    examples = re.findall(r"^```python\n(.*?)^```", (REPOSITORY / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    assert examples
    for example in examples:
        assert python(STAND_INS + example)
