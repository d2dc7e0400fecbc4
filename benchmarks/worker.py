"""Calls one function in this process: `worker MODULE:FUNCTION ARGUMENTS RESULT`, both in JSON."""

import json
import resource
import sys
from importlib import import_module
from pathlib import Path


def peak_megabytes() -> float:
    """Return the largest resident size so far, of this process or of any one of its children."""
    scopes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    peak = max(resource.getrusage(scope).ru_maxrss for scope in scopes)
    return peak / 2 ** (20 if sys.platform == "darwin" else 10)


if __name__ == "__main__":
    name, arguments, result = sys.argv[1:]
    module, _, function = name.partition(":")
    found = getattr(import_module(module), function)(**json.loads(arguments)) or {}
    Path(result).write_text(json.dumps({"megabytes": peak_megabytes(), **found}))
