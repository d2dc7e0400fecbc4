"""The Python in the docs is the product's: the API page's names, and the tutorial's code."""

import ast
import re
from functools import reduce
from importlib import import_module

import pytest

from tests.docs import shell
from tests.harness import CHECKOUT

ROWS = re.findall(
    r"^\| `(leyden[\w.]*)` \| (.*?) \|(.*)\|$", (CHECKOUT / "docs/api.md").read_text("utf-8"), re.M
)
PUBLIC = {module: re.findall(r"`(\w+)`", names) for module, names, _ in ROWS}
EXAMPLES = [path.read_text("utf-8") for path in sorted(CHECKOUT.glob("examples/*.py"))]


@pytest.mark.parametrize(("module", "use"), [(x[0], x[2]) for x in ROWS], ids=list(PUBLIC))
def test_each_public_name_imports(module, use):
    members = re.findall(r"`([A-Z]\w+\.\w+)`", use)
    for name in (*PUBLIC[module], *members):
        assert reduce(getattr, name.split("."), import_module(module)) is not None


def test_the_examples_import_only_public_names():
    nodes = (node for source in EXAMPLES for node in ast.walk(ast.parse(source)))
    imports = [x for x in nodes if isinstance(x, ast.ImportFrom) and x.module.startswith("leyden")]
    used = {(node.module, alias.name) for node in imports for alias in node.names}
    assert used
    assert used <= {(module, name) for module, names in PUBLIC.items() for name in names}


def test_the_tutorials_code_is_the_examples():
    blocks = shell.blocks(CHECKOUT / "docs/tutorial.md", "python")
    assert len(blocks) > 5
    examples = " ".join(" ".join(EXAMPLES).split())
    assert not [block for block in blocks if " ".join(block.split()) not in examples]


@pytest.mark.parametrize("name", ["extra_loss", "weighted_scorer", "own_network"])
def test_a_change_to_a_task_takes_under_40_lines(name):
    assert (CHECKOUT / f"examples/{name}.py").read_text("utf-8").count("\n") < 40
