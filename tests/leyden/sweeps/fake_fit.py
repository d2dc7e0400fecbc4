"""A program that leaves a run folder as `fit` does, but starts in an instant.

It logs `curve`, or else `x`, as val/score. It adds a line to started.jsonl in the working folder,
and before its last value waits for as long as a file named hold-<trial> is there.
"""

import argparse
import json
import os
import signal
import sys
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--config", action="append")
parser.add_argument("--run_dir", type=Path)
options, _ = parser.parse_known_args()
folder, settings = options.run_dir, json.loads(options.config[-1])
started = {"number": int(folder.name), "arguments": sys.argv[1:], "pid": os.getpid()}
with Path("started.jsonl").open("a") as log:
    log.write(json.dumps(started | {"environment": dict(os.environ)}) + "\n")

curve = settings.get("curve") or [settings["x"]]
if curve == ["refuse"]:
    sys.exit("Some progress\nError: x cannot be refuse.\nSome noise")
if curve == ["crash"]:
    raise ZeroDivisionError("on purpose")
if curve == ["kill"]:
    os.kill(os.getpid(), signal.SIGKILL)
if curve == ["nothing"]:
    sys.exit()

(folder / "config.yaml").write_text(json.dumps(settings))
rows = "step,val/score\n"
for step, value in enumerate(curve, 1):
    while step == len(curve) and Path(f"hold-{folder.name}").exists():
        time.sleep(0.01)
    rows += f"{step},{value}\n"
    (folder / "metrics.csv").write_text(rows)
(folder / "summary.json").write_text(json.dumps({"format_version": 1, "status": "finished"}))
