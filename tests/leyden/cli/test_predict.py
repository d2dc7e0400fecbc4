import shutil
from pathlib import Path

import pytest

import leyden
from leyden.callbacks import PredictionWriter
from leyden.datamodules.nmt import TranslationData
from tests import harness
from tests.harness import run

LINES = ["The dog sleeps.", "", "A red car\u2028is dirty.", "He sings."]


def test_lines_out_equal_lines_in_and_logs_stay_out_of_them(best):
    expected = "".join(f"{line}\n" for line in leyden.load(best).predict(LINES))
    typed = "\r\n".join(LINES)
    for data in (typed.encode("utf-16"), typed.encode("utf-8-sig")):
        assert run("predict", "--ckpt_path", best, "--chunk_size=3", stdin=data).out == expected
    Path("my entrée").write_text(typed, "utf-8")
    result = run("predict", "--ckpt_path", best, "--input=my entrée", "--output=new/ma sortie")
    assert result.succeeded().out == ""
    assert Path("new/ma sortie").read_text("utf-8") == expected


def test_output_is_written_long_before_the_input_ends(best, monkeypatch):
    read, lead = [], []

    def endless(self, source):
        for number in range(100):
            read.append(number)
            yield "He sings."

    def note(self, *args, write=PredictionWriter.on_predict_batch_end):
        lead.append(len(read) - self.count)
        write(self, *args)

    monkeypatch.setattr(TranslationData, "read_inputs", endless)
    monkeypatch.setattr(PredictionWriter, "on_predict_batch_end", note)
    assert run("predict", "--ckpt_path", best, "--chunk_size=5").out.count("\n") == 100
    assert max(lead) <= 10


@pytest.mark.parametrize("output", ["in.txt", "./in.txt", "link", "model.ckpt"])
def test_an_output_that_is_also_read_is_refused(best, output):
    shutil.copy(best, "model.ckpt")
    Path("in.txt").write_text("He sings.\n")
    Path("link").symlink_to("in.txt")
    run("predict", "--ckpt_path=model.ckpt", "--input=in.txt", "--output", output).refused(
        "same file"
    )
    assert Path("in.txt").read_text() == "He sings.\n"
    assert Path("model.ckpt").read_bytes() == best.read_bytes()


def test_scores_are_not_written_over_the_data(best):
    before = (harness.write_corpus("data") / "test.fr").read_bytes()
    run("test", "--ckpt_path", best, "--data.root=data", "--output=data/test.fr").refused("test.fr")
    assert Path("data/test.fr").read_bytes() == before


def test_bad_input_leaves_the_old_output_and_an_option_mends_it(best):
    Path("in.txt").write_bytes(b"Il chante.\n" * 5 + "L'âne dort.\n".encode("latin-1"))
    Path("out.txt").write_text("precious")
    command = [
        "predict",
        "--ckpt_path",
        best,
        "--input=in.txt",
        "--output=out.txt",
        "--chunk_size=1",
    ]
    run(*command).refused("in.txt, line 6", "--data.encoding")
    assert Path("out.txt").read_text() == "precious"
    run(*command, "--data.encoding=latin-1").succeeded()
    assert len(Path("out.txt").read_text("utf-8").splitlines()) == 6


def test_missing_input_is_named(best):
    run("predict", "--ckpt_path", best, "--input=gone.txt").refused("gone.txt does not exist")
    assert run("predict", "--ckpt_path", best).succeeded().out == ""


def test_a_runs_own_files_are_never_the_output():
    harness.write_corpus("data")
    brief = ["--data.root=data", "--trainer.max_steps=4", "--run_dir=run"]
    run("fit", *harness.TINY_NMT, *brief).succeeded()
    best = "--ckpt_path=run/checkpoints/best.ckpt"
    for name in ("data/test.fr", "run/checkpoints/last.ckpt", "run/summary.json"):
        before = Path(name).read_bytes()
        run("predict", best, "--input=data/test.en", "--output", name).refused(name)
        run("test", best, "--output", name).refused(name)
        assert Path(name).read_bytes() == before
    for _ in range(2):  # its own earlier output may be replaced
        run("test", best, "--output=run/scores.json").succeeded()
