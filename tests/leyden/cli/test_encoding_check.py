from pathlib import Path

from leyden.cli.encoding_check import ONE_ENCODING
from leyden.io import checkpoint
from tests import harness
from tests.harness import run


def test_a_garbled_file_is_a_warning_and_an_error_for_a_run_that_read_it_otherwise():
    facts = harness.write_graph("graph/train.txt").read_text().replace("n1", "né")
    Path("graph/train.txt").write_bytes(facts.encode("cp1252"))
    Path("graph/valid.txt").write_bytes("né\tnext\tn5\nn2\tnext\tn5\n".encode())
    Path("graph/test.txt").write_bytes("né\tnext\tn6\n".encode("utf-8-sig"))
    fit = ["fit", *harness.TINY_KG, "--data.root=graph", "--data.encoding=cp1252", "--run_dir=run"]
    log = run(*fit, "--trainer.max_steps=1").succeeded().err
    assert log.count("is UTF-8") == log.count("valid.txt is UTF-8") == 1

    last = Path("run/checkpoints/last.ckpt")
    assert "valid.txt is UTF-8" in run("validate", "--ckpt_path", last).succeeded().err
    contents = checkpoint.read(last)
    del contents[checkpoint.RECORD][ONE_ENCODING]
    checkpoint.write(contents, last)
    run(*fit).refused("valid.txt is UTF-8", "--init_from")
    run("validate", "--ckpt_path", last).refused("valid.txt is UTF-8")

    Path("graph/train.txt").write_bytes(facts.encode())
    run("validate", "--ckpt_path", last, "--data.encoding=utf-8").succeeded()
