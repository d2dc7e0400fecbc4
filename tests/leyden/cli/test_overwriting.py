"""No command loses what it did not make, and what a killed one leaves blocks nothing."""

import json
import shutil
from pathlib import Path

import pytest

from leyden.io.export_folder import ExportFolder
from leyden.testing.references import finished_run
from tests.harness import run
from tests.leyden.cli.test_resuming import snapshot
from tests.plugins import REGRESSION

ROW = "1 2 3 4\n"


@pytest.fixture
def model(isolated, tmp_path_factory):
    shutil.copytree(finished_run(tmp_path_factory, *REGRESSION), "run")
    return ["--ckpt_path=run/checkpoints/best.ckpt", "--allow_import=tests"]


@pytest.mark.parametrize(
    "name",
    [
        "run/config.yaml",
        "run/metrics.csv",
        "run/summary.json",
        "run/history.json",
        "run/wandb/run-id",
        "run/checkpoints/last.ckpt",
        "sweep/best.yaml",
        "sweep/ranking.json",
        "out/model.safetensors",
        "out/export.json",
    ],
)
def test_a_killed_runs_a_sweeps_and_an_exports_files_are_no_output(model, name):
    Path("run/summary.json").unlink()
    if name.startswith("out"):
        run("export", *model, "--output=out").succeeded()
    Path("sweep").mkdir()
    for each in ("sweep.json", "best.yaml", "ranking.json"):
        Path("sweep", each).write_text("{}")
    Path("link.txt").symlink_to(name)
    before = snapshot(".")
    for output in (name, "link.txt"):
        run("predict", *model, "--output", output, stdin=ROW).refused(output, "part of")
    run("validate", *model, "--output", name).refused(name)
    run("report", "run", "--output", name).refused(name)
    assert snapshot(".") == before


def test_weights_under_any_name_are_no_output(model):
    shutil.copy("run/checkpoints/last.ckpt", "weights")
    run("predict", *model, "--output=weights", stdin=ROW).refused("weights exists")
    run("predict", *model, "--output=weights/out.txt", stdin=ROW).refused("weights is a file")


@pytest.mark.parametrize(
    ("command", "name", "mine"),
    [
        ("predict", "out.txt", "Corrected by me.\n"),
        ("predict", "out.csv", "input,y,error\n0 0 0 0,my label,\n"),
        ("validate", "labels.json", '{"cat": 0, "dog": 1}'),
        ("report", "table.csv", "run,status,verdict,step,my notes\n"),
    ],
)
def test_a_file_that_only_looks_like_an_output_is_kept(model, command, name, mine):
    arguments = [command, *(["run"] if command == "report" else model), "--output", name]
    Path(name).write_text(mine)
    assert f"{name}.bak" in run(*arguments, stdin=ROW).succeeded().err
    run(*arguments, stdin=ROW * 2).succeeded()
    assert [path.read_text() for path in Path().glob("*.bak")] == [mine]
    Path(name).write_text(mine + "\n")
    run(*arguments, stdin=ROW).succeeded()
    assert Path(f"{name}.2.bak").read_text() == mine + "\n"


def test_the_same_output_needs_no_backup_and_a_killed_ones_remains_go(model):
    Path("not a folder").touch()
    Path(f".out.txt.{2**22 + 1}.partial").write_text("half")
    for _ in range(2):
        no_cache = {"LEYDEN_CACHE": "not a folder"}
        run("predict", *model, "--output=out.txt", stdin=ROW, env=no_cache).succeeded()
    assert [path.name for path in Path().glob("*out.txt*")] == ["out.txt"]


def test_a_killed_exports_remains_block_nothing_and_a_live_ones_stay(model):
    Path("run/.exportabc.partial/files").mkdir(parents=True)
    run("fit", *REGRESSION, "--trainer.max_steps=13", "--run_dir=run").succeeded()
    run("export", *model, "--output=run").succeeded()
    assert not list(Path("run").glob(".export*"))
    with ExportFolder(Path("run")).staging() as live:
        run("export", *model, "--output=run").succeeded()
        assert live.exists()


@pytest.mark.parametrize("again", [False, True])
def test_an_export_that_dies_between_two_files_can_be_repeated(model, monkeypatch, again):
    export, replace = ["export", *model, "--output=out"], Path.replace
    if again:
        run(*export, "--model.lr=0.3").succeeded()

    def dying(self, target):
        if target.name == "model.safetensors":
            raise OSError(5, "Killed")
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", dying)
        assert run(*export).status == 1
    run(*export).succeeded()
    names = ["export.json", "model.ckpt", "model.safetensors"]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    assert json.loads(Path("out/export.json").read_text())["files"] == names


def test_an_exported_file_that_was_changed_is_kept(model):
    run("export", *model, "--output=out").succeeded()
    Path("out/model.ckpt").write_text("mine")
    run("export", *model, "--output=out").succeeded()
    assert Path("out/model.ckpt.bak").read_text() == "mine"


def test_a_run_made_of_links_leaves_the_original_alone(model):
    before = snapshot("run")
    shutil.copytree("run", "links", copy_function=lambda a, b: Path(b).symlink_to(Path.cwd() / a))
    Path("links/.lock").unlink(missing_ok=True)
    run("fit", *REGRESSION, "--trainer.max_steps=20", "--run_dir=links").succeeded()
    assert snapshot("run") == before
