from pathlib import Path

import pytest

from tests.harness import TINY_NMT, run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model.dropuot 0.1", "no setting model.dropuot. Did you mean model.dropout?"),
        ("--data.rot x", "Did you mean data.root?"),
        ("--trainer.max_step 3", "Did you mean trainer.max_steps?"),
        ("--max_steps 3", "Did you mean trainer.max_steps?"),
        ("--run_dri x", "Did you mean run_dir?"),
        ("--trainer.max_steps abc", "trainer.max_steps cannot be abc; give a whole number."),
        ("--model.temperature hot", "model.temperature cannot be hot; give a number or null."),
        ("--model.lr_decay lin", "give linear or cosine or inverse_sqrt or none."),
        ("--model nowhere.Model", "No module named 'nowhere'"),
        ("--model.heads 5", "--model.heads 5 must divide --model.dim 16"),
        ("--model.dropout 1", "--model.dropout"),
        ("--model.n_best 9", "--model.beam_size 9"),
        ("--model.warmup soon", "--model.warmup"),
        ("--model.optimizer adamm", "Did you mean adam"),
        ("--model.decoder_optimizer sgd,momentun=1", "decoder_optimizer: sgd has no setting"),
        ("--model.lambda_parallel 5:1,2:0", "--model.lambda_parallel"),
        ("--lambdas.schedules.lambda_paralel 1", "Did you mean lambda_parallel?"),
        ("--checkpoint.monitor val/blue", "never logged. Did you mean val/bleu?"),
        ("--checkpoint.monitor test/bleu", "--checkpoint.monitor: test/bleu is never logged"),
        ("--checkpoint.monitor train/los", "Did you mean train/loss?"),
        ("--early_stopping.monitor val/chrF", "--early_stopping.monitor"),
        ("--trainer.max_steps -1", "--trainer.max_steps"),
        ("--trainer.max_steps 0", "--trainer.max_steps"),
        ("--trainer.val_check_interval 0", "--trainer.val_check_interval"),
        ("--trainer.devices 0", "devices"),
        ("--trainer.accelerator cuda", "--trainer"),
        ("--trainer.enable_checkpointing false", "no model"),
        ("--config nmt/multi30.yaml", "Did you mean nmt/multi30k.yaml?"),
        ("--data.batch_tokens 0", "--data.batch_tokens"),
        ("--trainer.gradient_clip_val -1", "must not be negative"),
        ("--model.lambda_parallel -1", "must not be negative"),
        ("--seed_everything -1", "--seed_everything"),
        ("--model.length_penalty .nan", "--model.length_penalty"),
        ("--data.root ~nobody-at-all/x", "does not exist"),
        ("--data.encoding idna", "--data.encoding"),
        ("--optimizer SGD", "does not apply to Translator"),
        ("--beam_size 2", "--model.beam_size"),
        ("--checkpoint.monitor train/los --trainer.max_steps 1", "Did you mean train/loss?"),
        ("--config", "--config needs"),
    ],
)
def test_a_mistake_gets_one_message_and_trains_nothing(arguments, message):
    run("fit", *TINY_NMT, *arguments.split()).refused(message)
    assert not list(Path().rglob("*.ckpt"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model:\n  init_args:\n    dropuot: 0.1\n", "Did you mean model.dropout?"),
        ("trainr:\n  max_steps: 1\n", "Did you mean trainer.max_steps?"),
        ("trainer:\n  max_step: 1\n", "Did you mean trainer.max_steps?"),
        ("trainer:\n  max_steps: 1\n  max_steps: 2\n", "c.yaml, line 3"),
        ("", "c.yaml is empty"),
        ("fit: 3\n", "key: value"),
        ("trainer: {max_steps: 5}\ntrainer.max_steps: 9\n", "sets trainer.max_steps twice"),
        ("model:\n  dropout: 0\n  init_args: {dim: 8}\n", "belongs under model.init_args"),
        ("trainer:\n\tmax_steps: 1\n", "not tabs"),
    ],
)
def test_a_mistake_in_a_config_does_too(text, message):
    Path("c.yaml").write_text(text)
    run("fit", *TINY_NMT, "--config=c.yaml").refused(message)


def test_a_missing_command_or_config_is_explained():
    run("fitt").refused("Did you mean fit?")
    run("fit").refused("--config", "nmt.yaml")
    run("check", "--model=Translator").refused("needs data")


def test_a_run_folder_that_cannot_be_made_is_named():
    Path("file").touch()
    run("fit", *TINY_NMT, "--run_dir=file").refused("file")
    run("fit", *TINY_NMT, "--run_dir=file/run").refused("file/run")


def test_a_plugin_that_fails_without_a_message_is_named():
    Path("silent.py").write_text("raise AssertionError\n")
    run("fit", *TINY_NMT, "--model=silent.Model").refused("importing it fails")
