"""The user's data reaches W&B only on request. All that an offline run would upload is searched."""

import shutil
import sys
from pathlib import Path

import pytest
import wandb
from pytorch_lightning.loggers import CSVLogger

from leyden.loggers import wandb_privacy
from tests import harness
from tests.harness import FAULTS, run
from tests.models.parser.parsers import TINY_PARSER
from tests.plugins import REGRESSION

OFFLINE = ["--wandb.mode=offline", "--run_dir=run"]
BRIEF = ["--trainer.max_steps=2", "--trainer.val_check_interval=2"]
SECRET = "zanzibar"


@pytest.fixture(autouse=True)
def fresh_wandb(monkeypatch, tmp_path):
    monkeypatch.setenv("WANDB_DATA_DIR", str(tmp_path / "staged"))
    wandb.teardown()
    yield
    wandb.teardown()


def uploads():
    paths = [*Path("run/wandb").glob("offline-run-*/**/*"), *Path("staged").rglob("*")]
    assert any(path.suffix == ".wandb" for path in paths)
    return b"".join(path.read_bytes() for path in paths if path.is_file())


def has_exhibits():
    return any(Path("run/wandb").glob("offline-run-*/files/media"))


def sentences():
    for path in harness.write_corpus("data").iterdir():
        path.write_text("".join(f"{SECRET} {line}" for line in path.read_text().splitlines(True)))
    return [*harness.TINY_NMT, "--data.root=data"]


def names():
    path = harness.write_graph("facts.tsv", 40)
    path.write_text(path.read_text().replace("\tn", f"\t{SECRET}"))
    return [*harness.TINY_KG, "--data.root=facts.tsv"]


def pictures():
    harness.write_pictures("data", 6, (f"{SECRET}-a", f"{SECRET}-b"))
    return [*harness.TINY_IMAGE, "--data.root=data"]


def trees():
    rows = f"1\t{SECRET}\t_\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2\tw{{}}\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n"
    Path("trees.conllu").write_text("".join(map(rows.format, range(40))))
    return [*TINY_PARSER, "--data.train_file=trees.conllu"]


@pytest.mark.parametrize("own", [sentences, names, pictures, trees])
def test_own_data_stays_in_the_report(own):
    run("fit", *own(), *BRIEF, *OFFLINE).succeeded()
    assert SECRET in Path("run/report.html").read_text()
    assert SECRET.encode() not in uploads()
    assert not has_exhibits()
    if own is pictures:  # whose verdict names the commonest class
        assert SECRET in harness.summary("run")["reason"]


def test_own_data_is_shown_on_request_but_a_checkpoint_cannot_ask():
    asked = ["fit", *names(), *FAULTS, *OFFLINE, "--wandb.log_exhibits=true"]
    assert "exhibits of your data" in run(*asked, env={"FAULT": "crash:6:0"}).err
    assert SECRET.encode() in uploads()
    assert harness.load("run")["leyden"]["config"]["wandb"]["log_exhibits"] is True
    shutil.rmtree("run/wandb")
    shutil.rmtree("staged")
    run("fit", *OFFLINE, "--allow_import=tests").succeeded()
    assert SECRET.encode() not in uploads()


@pytest.mark.parametrize("flags", [[], ["--wandb.log_exhibits=false"]])
def test_a_generated_sample_is_shown_unless_withheld(flags):
    run("fit", *harness.TINY_KG, *BRIEF, *OFFLINE, *flags).succeeded()
    assert has_exhibits() == (not flags)


def test_fine_tuning_may_have_seen_private_data(completer):
    run("fit", "--init_from", completer, *BRIEF, *OFFLINE).succeeded()
    assert not has_exhibits()


def test_another_loggers_settings_are_not_sent():
    Path("logger.yaml").write_text(
        f"trainer: {{logger: {{class_path: CSVLogger, init_args: {{save_dir: {SECRET}}}}}}}"
    )
    run("fit", *REGRESSION, "--config=logger.yaml", *OFFLINE).succeeded()
    assert b"CSVLogger" in uploads()
    assert SECRET.encode() not in uploads()


def test_a_plugins_vocabularies_are_not_sent():
    with wandb.init(mode="offline", settings=wandb.Settings(silent=True)) as own:
        logger = wandb_privacy.PrivateWandbLogger(experiment=own)
        logger.log_hyperparams({"lr": 0.1, "vocabs": {"words": SECRET}})
        assert dict(own.config) == {"lr": 0.1}


class Keyed(CSVLogger):
    def __init__(self, api_key: str | None = None, server: str = ""):
        super().__init__("own")
        assert api_key == "hunter1" and "hunter2" in server


def test_another_loggers_key_reaches_no_file(monkeypatch):
    secrets = ["--trainer.logger.api_key=hunter1", "--trainer.logger.server=https://me:hunter2@x/"]
    fit = ["fit", *REGRESSION, f"--trainer.logger={__name__}.Keyed", *secrets, "--run_dir=run"]
    monkeypatch.setattr(sys, "argv", ["cli.py", *fit])
    run(*fit, "--wandb.mode=offline", "--trainer.max_steps=4").succeeded()
    run(*fit).succeeded()
    written = [path for path in Path("run").rglob("*") if path.is_file()]
    assert len(written) > 6 and not [x for x in written if b"hunter" in x.read_bytes()]
