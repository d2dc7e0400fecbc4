import inspect
import json
import shlex
import sys
from pathlib import Path

import pytest
import pytorch_lightning as pl
import yaml

import leyden
from leyden.cli import usage
from leyden.io.files import sha256
from tests import harness
from tests.harness import TINY_NMT, run
from tests.models.parser.parsers import write_encoder, write_treebank
from tests.plugins import REGRESSION


def printed(*arguments):
    return yaml.safe_load(run(*arguments, "--print_config").succeeded().out)


def test_help_lists_commands_and_recipes_without_importing_torch():
    code = (
        "import sys; from leyden.cli import main; main(['--help']); print('torch' in sys.modules)"
    )
    out = harness.spawn(
        program=[sys.executable, "-c", code], env={"PYTHONPATH": harness.CHECKOUT}
    ).out
    assert all(word in out for word in ("fit", "predict", "nmt.yaml", "nmt/multi30k.yaml"))
    assert out.endswith("False\n")


@pytest.mark.parametrize("command", usage.COMMANDS)
def test_each_command_has_help(command):
    option = {"sweep": "--workers", "report": "--output"}.get(command, "--ckpt_path")
    assert option in run(command, "--help").succeeded().out


def test_a_class_has_help():
    assert "--model.beam_size" in run("fit", "--model.help", "Translator").out.replace(
        "init_args.", ""
    )


@pytest.mark.parametrize(
    "recipe",
    # Each task's first recipe is quick. The others differ from it in their settings.
    [pytest.param(name, marks=pytest.mark.slow if "/" in name else ()) for name in usage.recipes()],
)
def test_each_recipe_runs_on_the_users_own_data(recipe):
    own = ["--data.root=data", "--trainer.max_steps=2", "--trainer.compile=false"]
    if recipe.startswith("image"):
        harness.write_pictures("data", classes=("mine", "yours"))
        own += ["--data.size=32", "--data.num_workers=0", "--model.pretrained=false"]
        run("fit", "--config", recipe, *own, "--run_dir=run").succeeded()
        assert leyden.load("run/checkpoints/best.ckpt").classes == ["mine", "yours"]
        return
    if recipe.startswith("parser"):
        role, path = "train", write_treebank("data") / "xx_own-ud-train.conllu"
        own += ["--trainer.max_steps=4"]
        own += ["--model.bilstm.hidden_dim=16"] if "gpu" in recipe else []
        if "pretrained" in recipe:
            own += ["--model.text_encoder", write_encoder("encoder")]
        if "global" in recipe:
            run("fit", "--config=parser/syntaxnet.yaml", *own, "--run_dir=local").succeeded()
            own += ["--init_from=local/checkpoints/best.ckpt"]
    elif recipe.startswith("kg"):
        own += ["--model.dim=16"]
        role, path = "train", harness.write_graph("data/train.tsv")
    else:
        role, path = "train.xx", harness.write_corpus("data", langs=("xx", "yy")) / "train.xx"
        own += ["--data.langs=[xx,yy]", "--model.dim=16", "--model.feedforward_dim=16"]
        own += ["--model.max_length_ratio=0.1", "--data.rough.rounds=0"]
    run("fit", "--config", recipe, *own).succeeded()
    (folder,) = Path("runs", recipe.removesuffix(".yaml")).iterdir()
    assert harness.summary(folder)["checksums"][role] == sha256(path)


def test_a_flag_beats_a_config_and_both_beat_a_checkpoint(best):
    Path("c.yaml").write_text("model:\n  init_args:\n    beam_size: 3\n    n_best: 2\n")
    config = printed("predict", "--model.beam_size=7", "--config=c.yaml", "--ckpt_path", best)
    settings = config["model"]["init_args"]
    assert (settings["beam_size"], settings["n_best"], settings["dim"]) == (7, 2, 48)


def test_lightning_cli_forms():
    Path("model.yaml").write_text("class_path: Translator\ninit_args: {dim: 64}\n")
    Path("parts.yaml").write_text("model: model.yaml\ntrainer: {max_steps: 1e3}\n")
    Path("sections.yaml").write_text("fit:\n  seed_everything: 9\ntest:\n  seed_everything: 1\n")
    config = printed(
        "--config", "sections.yaml", "fit", "-c", "parts.yaml", "--model.init_args.lr=1e-4"
    )
    assert config["seed_everything"] == 9
    assert config["trainer"]["max_steps"] == 1000
    assert (config["model"]["init_args"]["dim"], config["model"]["init_args"]["lr"]) == (64, 1e-4)


def test_the_working_folder_comes_before_the_recipes():
    Path("nmt.yaml").write_bytes("model: Translator\r\nseed_everything: 4\r\n".encode("utf-16"))
    assert printed("fit", "--config=nmt.yaml")["seed_everything"] == 4


def test_a_run_folder_holds_what_it_should(translator):
    summary, rows = harness.summary(translator), harness.metrics(translator)
    assert (summary["status"], summary["step"]) == ("finished", 300)
    assert summary["best"]["score"] == pytest.approx(max(row.get("val/bleu", 0) for row in rows))
    assert summary["versions"]["leyden"] == leyden.__version__
    assert summary["times"]["training_seconds"] > 0
    assert [row["step"] for row in rows] == list(range(50, 301, 50))
    assert [row["step"] for row in rows if "val/bleu/en-fr" in row] == [150, 300]
    assert all(row["train/tokens_per_second"] > 0 for row in rows)
    assert sorted(p.name for p in (translator / "checkpoints").iterdir()) == [
        "best.ckpt",
        "last.ckpt",
    ]


def test_the_saved_config_repeats_the_run_and_the_seed_changes_it():
    run("fit", *TINY_NMT, "--run_dir=first").succeeded()
    run("fit", "--config=first/config.yaml", "--run_dir=again").succeeded()
    run("fit", "--config=first/config.yaml", "--seed_everything=1", "--run_dir=other").succeeded()
    harness.assert_same_run("again", "first")
    assert harness.metrics("other")[0]["train/loss"] != harness.metrics("first")[0]["train/loss"]


@pytest.mark.parametrize("task", [TINY_NMT, REGRESSION], ids=["nmt", "plugin"])
def test_the_closing_summary_names_a_command_that_works(task):
    out = run("fit", *task, "--run_dir=my run").succeeded().out
    assert "Best val/" in out
    command = shlex.split(out.partition("Next:\n")[2].splitlines()[0])
    assert "metric" in run(*command[1:]).succeeded().out


def test_the_sample_says_that_it_is_generated_and_shows_outputs():
    result = run("fit", *TINY_NMT).succeeded()
    assert "generated" in result.err
    assert "reference: " in result.out


def test_a_trial_run_leaves_nothing(tmp_path):
    run("fit", *TINY_NMT, "--trainer.fast_dev_run=true").succeeded()
    assert not list(tmp_path.iterdir())


def test_scores_find_their_data_from_another_folder(monkeypatch):
    harness.write_corpus("data")
    run("fit", *TINY_NMT, "--data.root=data", "--run_dir=run").succeeded()
    monkeypatch.chdir("run")
    run("test", "--ckpt_path=checkpoints/best.ckpt", "--output=scores.json").succeeded()
    scores = json.loads(Path("scores.json").read_text())
    assert all(name.startswith("test/") and isinstance(x, float) for name, x in scores.items())


def test_a_new_root_replaces_all_of_a_checkpoints_data():
    harness.write_corpus("data")
    harness.write_corpus("new", {"test": 9})
    named = ["--data.test_files.en=data/test.en", "--data.test_files.fr=data/test.fr"]
    run("fit", *TINY_NMT, "--data.root=data", *named, "--run_dir=run").succeeded()
    assert (
        "lines/en-fr: 9"
        in run("test", "--ckpt_path=run/checkpoints/best.ckpt", "--data.root=new").out
    )


@pytest.mark.slow
def test_fine_tuning_keeps_the_vocabulary_and_learns_the_new_data(best):
    for path in harness.write_corpus("data", {"train": 600, "val": 30}).glob("*.fr"):
        path.write_text(path.read_text("utf-8").replace(".", " !"), "utf-8")
    tune = [
        "fit",
        "--init_from",
        best,
        "--data.root=data",
        "--trainer.max_steps=40",
        "--model.lr=0.004",
    ]
    run(*tune, "--run_dir=run").succeeded()
    before, after = leyden.load(best), leyden.load("run/checkpoints/best.ckpt")
    assert after.subwords.serialised == before.subwords.serialised
    assert before.predict(["The dog sleeps."])[0].endswith(".")
    assert after.predict(["The dog sleeps."])[0].endswith("!")
    assert harness.summary("run")["best"]["scores"]["val/bleu/fr-en"] > 30
    assert "has finished" in run(*tune, "--run_dir=run").succeeded().err


def test_fine_tuning_refuses_another_shape(best):
    run("fit", "--init_from", best, "--config=nmt.yaml").refused("do not fit")
    harness.write_corpus("data", langs=("en", "de"))
    new = ["--data.root=data", "--data.langs=[en,de]"]
    run("validate", "--ckpt_path", best, *new).refused("vocabulary has en, fr, not de")
    assert not Path("runs").exists()


PLAIN = ["--model=tests.plugins.Regression", "--data=tests.plugins.PlainPoints"]


def test_plain_lightning_classes_train_unchanged_and_extend():
    run("fit", *PLAIN, "--trainer.max_epochs=4", "--run_dir=run").succeeded()
    run("fit", *PLAIN, "--trainer.max_epochs=8", "--run_dir=run").succeeded()
    scored = [row for row in harness.metrics("run") if "val/loss" in row]
    assert [row["step"] for row in scored] == list(range(5, 41, 5))
    assert scored[-1]["val/loss"] < scored[0]["val/loss"] / 5
    assert harness.load("run", "best")["global_step"] == 40
    predict = ["predict", "--ckpt_path=run/checkpoints/best.ckpt", "--allow_import=tests"]
    assert json.loads(run(*predict, stdin="0 0 0 1").out)["y"] == pytest.approx(3, abs=0.7)
    assert "train" in run("check", *PLAIN).succeeded().out


def test_an_optimizer_from_the_command_line_is_used():
    run("fit", *REGRESSION, "--optimizer=SGD", "--optimizer.lr=0.003", "--run_dir=run").succeeded()
    assert harness.metrics("run")[-1]["lr/0"] == 0.003


@pytest.mark.parametrize(
    "text", ["# nothing\n", "trainer:\nearly_stopping:\n  # patience: 3\nmodel:\n  init_args:\n"]
)
def test_a_section_with_no_lines_left_changes_nothing(text):
    Path("c.yaml").write_text(text)
    assert printed("fit", *TINY_NMT, "--config=c.yaml") == printed("fit", *TINY_NMT)


def test_settings_beside_a_commands_section_apply():
    Path("c.yaml").write_text("test:\n  seed_everything: 1\nseed_everything: 7\n")
    assert printed("fit", *TINY_NMT, "--config=c.yaml")["seed_everything"] == 7


def test_lightnings_callbacks_keep_their_short_names():
    stock = ["--trainer.callbacks+=EarlyStopping", "--trainer.callbacks.monitor=val/loss"]
    (callback,) = printed("fit", *REGRESSION, *stock)["trainer"]["callbacks"]
    assert callback["class_path"].startswith("pytorch_lightning")


def test_a_root_replaces_the_files_that_a_config_names():
    harness.write_corpus("old")
    harness.write_corpus("new 😀", {"train": 90, "val": 3})
    files = "{en: old/train.en, fr: old/train.fr}"
    Path("c.yaml").write_text(f"data:\n  init_args:\n    train_files: {files}\n")
    fit = ["fit", *TINY_NMT, "--config=c.yaml", "--data.root=new 😀", "--run_dir=run"]
    assert "90 training pairs" in run(*fit).succeeded().err
    run("validate", "--ckpt_path=run/checkpoints/best.ckpt").succeeded()


def test_fine_tuning_on_named_files_leaves_the_old_data_and_direction_behind():
    harness.write_corpus("old")
    harness.write_corpus("new", {"train": 90})
    run("fit", *TINY_NMT, "--data.root=old", "--run_dir=first").succeeded()
    named = [f"--data.train_files.{lang}=new/train.{lang}" for lang in ("en", "fr")]
    start = "--init_from=first/checkpoints/best.ckpt"
    run("fit", start, *named, "--data.directions=fr-en", "--run_dir=run").succeeded()
    assert set(harness.summary("run")["checksums"]) == {"train.en", "train.fr"}
    assert str(leyden.load("run/checkpoints/best.ckpt").directions.choose(None, None)) == "fr-en"


def test_check_goes_through_the_start_of_a_fit(best):
    run("check", *TINY_NMT, "--checkpoint.monitor=val/blue").refused("val/bleu")
    run("check", *TINY_NMT, "--lambdas.schedules.foo=1").refused("foo")
    run("check", "--init_from", best, "--model.dim=32").refused("do not fit")
    run("check", "--init_from", best, "--model.heads=2").refused("--model.heads 4")
    run("check", *TINY_NMT, "--trainer.devices=2").succeeded()
    assert not list(Path().iterdir())


def test_a_scheduler_steps_each_epoch_of_a_stream():
    scheduler = ["--optimizer=SGD", "--optimizer.lr=0.01", "--lr_scheduler=StepLR"]
    run("fit", *REGRESSION, *scheduler, "--lr_scheduler.step_size=1", "--run_dir=run").succeeded()
    rates = [row["lr/0"] for row in harness.metrics("run")]  # at steps 2, 4, ...; an epoch is 5
    assert rates == pytest.approx([1e-2, 1e-2, 1e-3, 1e-3, 1e-3, 1e-4])


@pytest.mark.parametrize(
    "null",
    [
        ["--model.generation.temperature=null"],
        ["--model.init_args.generation.temperature", "null"],
        ["--model.generation={temperature: null}"],
    ],
    ids=str,
)
def test_a_flag_sets_one_of_a_groups_settings_to_null(null):
    before = ["--model.generation.temperature=0.5", "--model.generation.refresh_steps=3"]
    config = printed("fit", "--config=nmt.yaml", *before, *null, "--data.terms.denoising=null")
    generation = config["model"]["init_args"]["generation"]
    assert (generation["temperature"], generation["refresh_steps"]) == (None, 3)
    terms = config["data"]["init_args"]["terms"]
    assert (terms["denoising"], terms["back_translation"]) == (None, "all")


@pytest.mark.parametrize("stage", ["train", "val", "test", "predict"])
def test_a_limit_of_one_batch_is_not_all_of_them_whatever_was_imported_first(stage, monkeypatch):
    name = f"limit_{stage}_batches"
    hints = inspect.unwrap(pl.Trainer.__init__).__annotations__
    monkeypatch.setitem(hints, name, float | int | None)
    for given in (1, 1.0):
        found = printed("fit", *REGRESSION, f"--trainer.{name}={given}")["trainer"][name]
        assert repr(found) == repr(given)
