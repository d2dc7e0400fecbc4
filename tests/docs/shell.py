"""The commands in a page's code blocks, with their arguments as bash expands them."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

# Each call of Leyden is noted, and not made. Launchers, installers and servers have tests of
# their own, or are not Leyden's. Any other program really runs.
_STAND_INS = r"""
leyden() { count=$((count + 1)); printf '%s\0' "$@" > "$NOTES/$count"; cat > "$NOTES/$count.in"; }
python() { shift; leyden "$@"; }
torchrun() { while [ "$1" != cli.py ]; do shift; done; python "$@"; }
srun() { shift; "$@"; }
make() { if [ "$1" = demo ]; then python $(grep -o 'cli.py .*' "$MAKEFILE"); fi; }
source() { :; }; pip() { :; }; pytest() { :; }; tensorboard() { :; }; wandb() { :; }
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", Path(page).read_text("utf-8"), re.DOTALL)


def commands(block):
    """Yield each whole command, after any assignments before it in its block."""
    assignments = pending = ""
    for line in block.splitlines(keepends=True):
        pending += line
        check = subprocess.run(["bash", "-n"], input=pending, text=True, capture_output=True)
        if line.endswith("\\\n") or check.returncode:
            continue
        if re.match(r"\w+=", pending):
            assignments += pending
        elif pending.strip() and not pending.startswith("#"):
            yield assignments + pending
        pending = ""


def calls(command, env):
    """Run a command in bash, and return the arguments and the input of each call of Leyden."""
    with TemporaryDirectory() as notes:
        script = f"set -eo pipefail\n{_STAND_INS}{command}"
        options = {"env": {**env, "NOTES": notes}, "stdin": subprocess.DEVNULL}
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{command}{done.stderr}"
        return [
            (path.with_suffix("").read_text().split("\0")[:-1], path.read_bytes())
            for path in sorted(Path(notes).glob("*.in"))
        ]
