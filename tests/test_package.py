"""The layout, and Leyden as it is installed."""

import os
import subprocess
import sys
import sysconfig
import zipfile
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest

from tests import harness, installs
from tests.harness import CHECKOUT

FOLDERS = ("models", "datamodules", "callbacks", "configs")
TASKS = {"image": "image", "kg": "kg", "nmt": "nmt", "parser": "parser", "pbsmt": "nmt"}


def test_folders_import_only_what_they_may():
    linter = Path(sysconfig.get_path("scripts"), "lint-imports")
    result = subprocess.run([linter, "--no-cache"], cwd=CHECKOUT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_there_is_no_import_circle():
    graph = grimp.build_graph("leyden", cache_dir=None)  # also those in functions, or for typing
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert "leyden.models.nmt.module" in TopologicalSorter(imports).static_order()


def test_no_task_imports_another():
    def task_of(module):
        _, folder, name, *_ = [*module.split("."), "", ""]
        return TASKS.get(name) if folder in ("models", "datamodules", "tasks") else None

    graph = grimp.build_graph("leyden", cache_dir=None)
    owned = {name: task for name in graph.modules if (task := task_of(name))}
    assert set(owned.values()) == set(TASKS.values())
    assert not [
        (name, other)
        for name, task in owned.items()
        for other in graph.find_modules_directly_imported_by(name)
        if owned.get(other, task) != task
    ]


def test_leyden_has_few_loose_modules():
    assert len(list(CHECKOUT.glob("leyden/*.py"))) <= 8


@pytest.mark.parametrize("name", FOLDERS)
def test_a_bare_import_names_the_right_one(name):
    command = [sys.executable, "-c", f"import {name}"]
    result = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert f"import leyden.{name}" in result.stderr


@pytest.mark.slow
def test_the_wheel_holds_every_file_of_the_linked_folders(wheel):
    sources = (wheel / "sources.txt").read_text().splitlines()
    expected = {f"leyden/{path}" for path in sources if path.partition("/")[0] in FOLDERS}
    assert "leyden/configs/nmt.yaml" in expected
    assert expected <= set(zipfile.ZipFile(*wheel.glob("leyden-*.whl")).namelist())


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["wheel", pytest.param("git", marks=pytest.mark.exhaustive)])
def test_an_install_runs_beside_the_users_own_models_package(kind, tmp_path, request):
    folder = request.getfixturevalue("wheel") if kind == "wheel" else tmp_path
    if kind == "git":
        installs.from_git(folder)

    Path("project/models").mkdir(parents=True)
    Path("project/models/__init__.py").write_text(
        "import leyden\n"
        "from leyden.models.nmt import Translator\n"
        "assert 'site-packages' in leyden.__file__\n"
        "class Mine(Translator): pass\n"
    )
    os.chdir("project")
    leyden = {"program": [folder / "env/bin/leyden"]}
    own = ["--model=models.Mine", "--trainer.devices=2"] if kind == "git" else []
    harness.spawn("fit", *harness.TINY_NMT, *own, **leyden).succeeded()
    (best,) = Path("runs/nmt/sample-supervised").glob("*/checkpoints/best.ckpt")
    predict = ["predict", "--ckpt_path", best, "--allow_import=models"]
    assert harness.spawn(*predict, stdin="He sings.", **leyden).succeeded().out.count("\n") == 1
