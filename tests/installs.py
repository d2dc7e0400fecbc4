"""Leyden as a user installs it, in an environment of its own."""

import shutil
import subprocess
import sys
import sysconfig

from tests.harness import CHECKOUT

PIP = [sys.executable, "-m", "pip", "--quiet"]


def copy_source(folder):
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    return shutil.copytree(CHECKOUT, folder / "source", symlinks=True, ignore=ignored)


def install(package, folder):
    """Make `folder/env`, which borrows this environment's dependencies but not its Leyden."""
    env = folder / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", env], check=True)
    (site,) = env.glob("lib/*/site-packages")
    into = f"--python={env}/bin/python"
    subprocess.run([*PIP, into, "install", "--no-deps", package], check=True)
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))


def from_wheel(folder):
    source = copy_source(folder)
    subprocess.run([*PIP, "wheel", "--no-deps", f"--wheel-dir={folder}", source], check=True)
    install(*folder.glob("leyden-*.whl"), folder)
    paths = (f"{path.relative_to(source)}\n" for path in source.rglob("*.*"))
    (folder / "sources.txt").write_text("".join(paths))
    shutil.rmtree(source)


def from_git(folder):
    source = copy_source(folder)
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
        subprocess.run([*git, *command], check=True)
    install(f"git+file://{source}", folder)
    shutil.rmtree(source)
