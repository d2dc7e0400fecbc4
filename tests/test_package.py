"""The layout, and Leyden as it is installed."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests import harness
from tests.harness import CHECKOUT

FOLDERS = ("models", "datamodules", "callbacks", "configs")


def test_folders_import_only_what_they_may():
    linter = Path(sysconfig.get_path("scripts"), "lint-imports")
    result = subprocess.run([linter, "--no-cache"], cwd=CHECKOUT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("name", FOLDERS)
def test_a_bare_import_names_the_right_one(name):
    command = [sys.executable, "-c", f"import {name}"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert f"import leyden.{name}" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["wheel", "git"])
def test_an_install_runs_beside_the_users_own_models_package(kind, tmp_path):
    source, pip = tmp_path / "source", [sys.executable, "-m", "pip", "--quiet"]
    ignored = shutil.ignore_patterns(".*", "runs", "build", "*.egg-info", "__pycache__")
    shutil.copytree(CHECKOUT, source, symlinks=True, ignore=ignored)
    if kind == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", source], check=True)
        (package,) = tmp_path.glob("leyden-*.whl")
        expected = {
            f"leyden/{path.relative_to(source)}"
            for folder in FOLDERS
            for path in (source / folder).rglob("*.*")
        }
        assert expected <= set(zipfile.ZipFile(package).namelist())
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.org"]
        for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "Test"]):
            subprocess.run([*git, *command], check=True)
        package = f"git+file://{source}"

    # A new environment that borrows this one's dependencies, but not its Leyden.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    (site,) = Path("env").glob("lib/*/site-packages")
    subprocess.run([*pip, "--python=env/bin/python", "install", "--no-deps", package], check=True)
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.rmtree(source)

    Path("project/models").mkdir(parents=True)
    Path("project/models/__init__.py").write_text(
        "import leyden\n"
        "from leyden.models.nmt import Translator\n"
        "assert 'site-packages' in leyden.__file__\n"
        "class Mine(Translator): pass\n"
    )
    os.chdir("project")
    leyden = {"program": [str(tmp_path / "env/bin/leyden")]}
    own = ["--model=models.Mine", "--trainer.devices=2"] if kind == "git" else []
    harness.spawn("fit", *harness.TINY_NMT, *own, **leyden).succeeded()
    (best,) = Path("runs/nmt/sample-supervised").glob("*/checkpoints/best.ckpt")
    predict = ["predict", "--ckpt_path", best, "--allow_import=models"]
    assert harness.spawn(*predict, stdin="He sings.", **leyden).succeeded().out.count("\n") == 1
