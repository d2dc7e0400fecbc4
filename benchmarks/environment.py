"""The peers' own environment. It borrows Leyden's torch, so that both sides run the same one."""

import subprocess
import sys
import sysconfig
import threading
import venv
from pathlib import Path

PEERS = (
    "eole==0.6.4",
    "ctranslate2==4.9.4",
    "pykeen==1.11.1",
    "spacy==3.8.21",
    "ufal.udpipe==1.4.0.1",
)
# eole pins a protobuf that W&B refuses, and lists much that training never imports.
_FOR_EOLE = (
    "configargparse fastapi pyahocorasick pyonmttok rapidfuzz six tokenizers torch-optimi uvicorn"
)
_FOLDER = Path(__file__).parents[1] / ".venv" / "peers"
_LOCK = threading.Lock()


def python_of_peers() -> Path:
    """Return its interpreter, installing the peers first if need be."""
    python, receipt = _FOLDER / "bin" / "python", _FOLDER / "installed"
    wanted = " ".join([*PEERS, _FOR_EOLE])
    with _LOCK:
        if not receipt.exists() or receipt.read_text() != wanted:
            print(f"Installing the peers into {_FOLDER}", file=sys.stderr)
            venv.create(_FOLDER, clear=True, symlinks=True, with_pip=True)
            (packages,) = _FOLDER.glob("lib/python*/site-packages")
            (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib") + "\n")
            install = [str(python), "-m", "pip", "install", "--quiet", "--no-warn-conflicts"]
            subprocess.run([*install, "--no-deps", "--ignore-installed", *PEERS], check=True)
            subprocess.run([*install, *PEERS[1:], *_FOR_EOLE.split()], check=True)
            receipt.write_text(wanted)
    return python
