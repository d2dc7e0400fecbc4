"""Every command in the README and the docs, made small.

Those that would download their data get a little of a user's own instead.
"""

import gzip
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests import harness
from tests.docs import shell
from tests.harness import CHECKOUT
from tests.models.parser.parsers import write_encoder, write_treebank

# Later pages use the runs that earlier ones make.
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
OWN_DATA = {"nmt": "corpus", "kg": "facts.tsv", "image": "pets", "parser": "treebank"}
SMALL = {
    "nmt": "--model.dim=16 --model.feedforward_dim=16 --model.max_length_ratio=0.1 "
    "--model.beam_size=2 --data.rough.rounds=0",
    "kg": "--model.dim=16",
    "image": "--data.size=32 --data.num_workers=0 --model.pretrained=false --data.max_per_class=4",
    "parser": "--model.bilstm.hidden_dim=8",
}
SHORT = ["--trainer.max_steps=4", "--trainer.limit_val_batches=1", "--trainer.compile=false"]


@pytest.fixture
def users_files(best, monkeypatch):
    harness.write_corpus("corpus")
    for split in ("train", "val", "test"):
        shutil.copy(f"corpus/{split}.fr", f"corpus/{split}.de")
    shutil.copytree("corpus", "bible")
    for path in Path("bible").glob("*.fr"):
        path.rename(path.with_suffix(".es"))
    Path("texts").mkdir()
    Path("data/multi30k").mkdir(parents=True)
    for lang in ("en", "fr", "de"):
        for folder in ("corpus", "texts"):
            shutil.copy(f"corpus/train.{lang}", f"{folder}/mono.{lang}")
        packed = gzip.compress(Path(f"corpus/test.{lang}").read_bytes())
        Path(f"data/multi30k/test_2016_flickr.{lang}.gz").write_bytes(packed)
    monkeypatch.setenv("LEYDEN_DATA", str(Path("data").resolve()))
    shutil.copy("corpus/test.fr", "text.fr")
    shutil.copy(best, "best.ckpt")
    harness.write_graph("facts.tsv")
    write_treebank("treebank")
    write_encoder("encoder")
    for folder in ("pets", "photos", "cifar10-jpeg/train", "cifar10-jpeg/test"):
        harness.write_pictures(folder)
    for name in ("a", "b", "kg/1"):
        shutil.copytree(best.parents[1], f"runs/{name}")
    shutil.copytree(CHECKOUT / "examples", ".", dirs_exist_ok=True)
    Path("my_task.py").write_text("from tests.plugins import Points as Data, Regression as Model\n")


def made_small(arguments):
    text = " ".join(arguments)
    if arguments[0] not in ("fit", "check", "sweep") or re.search(r"help|best\.yaml", text):
        return arguments
    recipe = re.search(r"--config (?:sweeps/)?(nmt|kg|image|parser)(/?)", text)
    if recipe is None or "--init_from" in text:
        return [*arguments, *SHORT]
    downloads = recipe[2] and "--data.root" not in text
    own = [f"--data.root={OWN_DATA[recipe[1]]}"] if downloads else []
    own += ["--model.text_encoder=encoder"] if re.search(r"parser/\S*pretrained", text) else []
    own += ["--run_cap=1"] if arguments[0] == "sweep" else []
    return [*arguments, *own, *SMALL[recipe[1]].split(), *SHORT]


def ranks(arguments):
    given = re.search(r"--trainer\.devices[ =](\d+)", " ".join(arguments))
    return int(given[1]) if given else 1


@pytest.mark.slow
def test_every_command_runs(users_files):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "MAKEFILE": str(CHECKOUT / "Makefile")}
    failures, count = [], 0
    for page in PAGES:
        for block in shell.blocks(page, "bash"):
            if block.startswith("--"):  # settings for a recipe that the page names
                block = f"python cli.py fit --config kg/wn18rr.yaml {block}"
            for command in shell.commands(block):
                for arguments, stdin in shell.calls(command, env):
                    small, count = made_small(arguments), count + 1
                    result = harness.side_by_side(ranks(arguments), *small, stdin=stdin)
                    # A page's queries name entities of the real graph, which is not the one here.
                    if result.status and "could not be answered" not in result.err:
                        failures.append(f"{page.name}: {command}{result.err[-600:]}")
    assert not failures, "\n".join(failures)
    assert count > 60
    for page in ("README.md", "docs/translation.md"):  # the other pages' Python is in fragments
        for block in shell.blocks(CHECKOUT / page, "python"):
            exec(block, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings]
