from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import leyden
from leyden.config.schedule import Position
from leyden.models.parser import DependencyParser
from leyden.models.parser.phases import PhaseSchedule
from leyden.tasks.parser.batches import StateBatch
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import TINY_PARSER, TINY_SYNTAXNET, untrained, write_treebank

OWN = "--data.root=data"


@pytest.fixture(autouse=True)
def own_data(in_empty_folder):
    write_treebank("data")


def weights(folder):
    return harness.load(folder)["state_dict"]


def changed(before, after):
    """Return the parts, such as `parser.output`, whose weights differ."""
    names = (name for name in before if not torch.equal(before[name], after[name]))
    return {".".join(name.split(".")[1:3]) for name in names}


def test_the_local_cost_is_divided_by_the_configured_size_and_masks_nothing(monkeypatch):
    monkeypatch.setattr(DependencyParser, "in_tagger_phase", False)
    model, examples = untrained("data", encoder="none", l2=1e-4)
    network, numbers, model.training_set = model.network, np.array([0, 5, 9]), examples
    batch = StateBatch(numbers, numbers, 32, 1)
    outputs = model.run_parser(batch)
    rows = torch.tensor(examples.parser_states.rows_of_states(numbers))
    scores = network.parser(examples.tagged(network, None), rows)
    expected = F.cross_entropy(scores, torch.tensor(examples.parser_states.actions[numbers]))
    torch.testing.assert_close(model.local_loss(batch, outputs), expected * 3 / 32)
    (hidden,) = network.parser.hidden
    squares = hidden.weight.square().sum() + hidden.bias.square().sum()
    torch.testing.assert_close(model.l2_loss(batch, outputs), 1e-4 * squares / 2)


def test_the_parser_trains_on_the_taggers_tags_and_noisy_copies_repeat():
    model, examples = untrained("data", encoder="none")
    network, state = model.network, torch.get_rng_state()
    best = examples.tagged(network, None).tags[2:] - 2
    assert torch.equal(best, network.window_tags(examples.words))
    assert (best.numpy() != examples.tags.ids).mean() > 0.5
    first, second = (examples.tagged(network, copy).tags for copy in (0, 1))
    examples.forget_tags()
    assert torch.equal(examples.tagged(network, 0).tags, first)
    assert not torch.equal(first, second)
    assert torch.equal(torch.get_rng_state(), state)


def test_each_phase_has_its_own_warm_up_decay_and_stairs():
    start = Position.parse("40%", "")
    linear = PhaseSchedule(Position.parse(2, ""), "linear", tagger_steps=start)
    assert [linear.at(step, 10) for step in range(10)] == [
        0.5,
        1,
        1,
        0.5,
        0.5,
        1,
        1,
        0.75,
        0.5,
        0.25,
    ]
    stairs = PhaseSchedule(
        Position.parse(0, ""), "none", factor=0.5, tagger_steps=start, stairs=(3, 2)
    )
    assert [stairs.at(step, 10) for step in range(9)] == [1, 1, 1, 0.5, 1, 1, 0.5, 0.5, 0.25]


def test_the_tagger_trains_first_and_is_then_fixed():
    plain = [*TINY_SYNTAXNET, OWN, "--averaging.decay=null"]
    for steps in (6, 12):
        run("fit", *plain, f"--trainer.max_steps={steps}", f"--run_dir={steps}").succeeded()
    assert changed(weights("6"), weights("12")) == {
        "parser.tables",
        "parser.hidden",
        "parser.output",
    }


def test_fine_tuning_can_reset_the_output_and_train_named_weights_alone():
    run("fit", *TINY_SYNTAXNET, OWN, "--run_dir=first").succeeded()
    tune = ["fit", "--init_from=first/checkpoints/last.ckpt", "--model.tagger.steps=0"]
    tune += ["--averaging.decay=null"]
    run(*tune, "--model.trainable=[parser.hidden]", "--run_dir=named").succeeded()
    assert changed(weights("first"), weights("named")) == {"parser.hidden"}
    run(*tune, "--model.reset_output=true", "--model.lr=0", "--run_dir=reset").succeeded()
    assert changed(weights("first"), weights("reset")) == {"parser.output"}


def test_pretrained_vectors_start_the_word_table():
    Path("vectors.txt").write_text("the 3 0 0 0 0 0 0 4\nunused 1 1 1 1 1 1 1 1\n")
    fit = ["fit", *TINY_PARSER, OWN, "--data.vectors_file=vectors.txt"]
    run(*fit, "--model.lr=0", "--run_dir=run").succeeded()
    model = leyden.load("run/checkpoints/last.ckpt")
    table = model.network.encoder.tables[0]
    row = table.weight[table.lexicon.ids["the"]]
    assert row.tolist() == pytest.approx([0.6, 0, 0, 0, 0, 0, 0, 0.8])
    run(*fit, "--model.bilstm.dim=4").refused("vectors.txt", "--model.bilstm.dim 8")


@pytest.mark.parametrize(
    ("base", "setting", "words"),
    [
        (TINY_PARSER, "--data.batching=states", "--data.batching sentences"),
        (TINY_SYNTAXNET, "--data.batching=reader", "--data.batching sentences"),
        (TINY_SYNTAXNET, "--model.tagger.steps=0", "--init_from"),
        (TINY_SYNTAXNET, "--model.trainable=[parser]", "leaves the tagger nothing"),
        (TINY_PARSER, "--model.trainable=[parser.hiden]", "Did you mean parser.hidden"),
        (TINY_PARSER, "--model.bilstm.tag_layer=3", "from 1 to 2"),
    ],
)
def test_settings_that_cannot_work_are_refused(base, setting, words):
    run("check", *base, OWN, setting).refused(words)


def test_extending_a_run_does_not_wake_the_tagger():
    fit = ["fit", *TINY_SYNTAXNET, OWN, "--model.tagger.steps=50%", "--run_dir=run"]
    run(*fit).succeeded()
    before = weights("run")
    run(*fit, "--trainer.max_steps=28").succeeded()
    assert changed(before, weights("run")) == {"parser.tables", "parser.hidden", "parser.output"}


def test_each_phase_has_its_own_average_and_patience():
    fit = ["fit", *TINY_SYNTAXNET, OWN, "--averaging.decay=1", "--trainer.val_check_interval=1"]
    fit += ["--early_stopping.patience=2", "--early_stopping.min_delta=1"]
    assert (
        "will not be trained" in run(*fit, "--trainer.max_steps=6", "--run_dir=6").succeeded().err
    )
    run(*fit, "--trainer.max_steps=7", "--run_dir=7").succeeded()
    saved = harness.load("7")
    assert saved["global_step"] == 7
    assert not changed(saved["training_weights"], saved["state_dict"])
    assert not {part for part in changed(weights("6"), weights("7")) if "tagger" in part}


def test_fine_tuning_on_upos_alone_trains_upos(parser):
    for path in Path("data").iterdir():
        rows = [line.split("\t") for line in path.read_text().split("\n")]
        rows = [
            [*x[:3], x[3].replace("ADJ", "ADV"), "_", "_", *x[6:]] if x[1:] else x for x in rows
        ]
        path.write_text("\n".join(map("\t".join, rows)))
    tuned = run("fit", "--init_from", parser, OWN, "--trainer.max_steps=40", "--run_dir=run")
    tuned.succeeded()
    assert harness.metrics("run")[-1]["val/upos"] > 0.98
