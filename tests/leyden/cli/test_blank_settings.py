"""Keys that a config leaves without a value, and those that it sets to null."""

from pathlib import Path

import pytest
import yaml

from tests.harness import run

BLANKS = """
seed_everything:
model:
  init_args:
    lr:
    dropout:
      # source: 0.1
    negatives:
      count:  # 8
data:
  class_path:
  init_args:
    # batch_size: 8
model.dim:
trainer:
  max_steps:
  callbacks:
    # - class_path: LearningRateMonitor
checkpoint:
  monitor:
wandb:
"""


def printed(*arguments):
    return yaml.safe_load(run("fit", "--config=kg.yaml", *arguments, "--print_config").out)


def test_blank_keys_leave_what_applied_without_them():
    Path("blank.yaml").write_text(BLANKS)
    Path("mixed.yaml").write_text(f"{BLANKS}averaging:\n  decay: 0.5\n")
    plain = printed()
    assert printed("--config=blank.yaml") == printed("--config={model: {lr: }}") == plain
    assert printed("--config=mixed.yaml") == printed("--averaging.decay=0.5") != plain


def test_a_number_in_quotes_is_that_number():
    plain = {"model.lr": 0.5, "trainer.max_epochs": 3, "trainer.val_check_interval": 4}
    plain |= {"model.dropout.source": 0.25, "model.warmup": 7, "trainer.limit_val_batches": 0.5}
    Path("plain.yaml").write_text(yaml.safe_dump(plain))
    Path("quoted.yaml").write_text(yaml.safe_dump({key: str(x) for key, x in plain.items()}))
    assert printed("--config=quoted.yaml") == printed("--config=plain.yaml")


def test_null_is_null():
    Path("null.yaml").write_text("model: {negatives: {count: ~}}\ncheckpoint:\n  monitor: null\n")
    config = printed("--config=null.yaml")
    assert config["model"]["init_args"]["negatives"]["count"] is None
    assert config["checkpoint"]["monitor"] is None


@pytest.mark.parametrize(
    "key",
    [
        "model.lr",
        "model.dim",
        "model.dropout",
        "model.dropout.source",
        "data.batch_size",
        "trainer.max_steps",
        "checkpoint.every_n_steps",
        "wandb.timeout",
    ],
)
def test_null_is_refused_where_it_is_no_value(key):
    Path("null.yaml").write_text(f"{key}: null\n")
    run("check", "--config=kg.yaml", "--config=null.yaml").refused(key, "null")
