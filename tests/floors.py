"""Prints pip constraints that hold each dependency to the lowest version that Leyden allows."""

import re
import tomllib
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def floors():
    extras = PROJECT["optional-dependencies"]
    for requirement in sum(extras.values(), PROJECT["dependencies"]):
        if found := re.match(r"([\w-]+)(\[.*\])?>=([\w.]+)", requirement):
            yield f"{found[1]}=={found[3]}"


if __name__ == "__main__":
    print(*floors(), sep="\n")
