import json
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
import torch

import leyden
from leyden import UserError
from leyden.models.nmt import Translator
from tests import harness
from tests.harness import run


def edited(best, change):
    contents = torch.load(best, weights_only=True)
    change(contents)
    torch.save(contents, "edited.ckpt")
    return "edited.ckpt"


def test_a_checkpoint_is_plain_and_whole(best):
    contents = torch.load(best, weights_only=True)
    record = contents["leyden"]
    assert record["format_version"] == 2
    assert record["config"]["model"]["class_path"] == "leyden.models.nmt.Translator"
    assert isinstance(record["vocabs"]["subwords"], str)
    assert all(isinstance(value, torch.Tensor) for value in contents["state_dict"].values())


def test_lightning_loads_it_too(best):
    lines = ["The dog sleeps."]
    assert Translator.load_from_checkpoint(best).predict(lines) == leyden.load(best).predict(lines)


def test_load_takes_settings_and_refuses_wrong_ones(best):
    assert leyden.load(best, beam_size=1).search.beam_size == 1
    with pytest.raises(UserError, match="Did you mean beam_size"):
        leyden.load(best, beam=1)
    with pytest.raises(UserError, match="do not fit"):
        leyden.load(best, dim=32)


def flip_a_bit(data):
    return data[: len(data) // 2] + bytes([data[len(data) // 2] ^ 1]) + data[len(data) // 2 + 1 :]


@pytest.mark.parametrize("damage", [lambda d: d[:5000], lambda d: b"", flip_a_bit])
def test_damage_is_noticed(best, damage):
    Path("bad.ckpt").write_bytes(damage(best.read_bytes()))
    run("predict", "--ckpt_path=bad.ckpt").refused("bad.ckpt", "damaged")


def test_foreign_files_are_refused():
    Path("text.ckpt").write_text("hello")
    torch.save({"state_dict": {}}, "lightning.ckpt")
    torch.save(torch.zeros(1), "tensor.ckpt")
    with zipfile.ZipFile("zip.ckpt", "w") as archive:
        archive.writestr("a", "b")
    for name in ("text", "lightning", "tensor", "zip"):
        run("test", f"--ckpt_path={name}.ckpt").refused(f"{name}.ckpt", "not a Leyden checkpoint")


def test_missing_files_and_folders_are_refused(translator):
    run("test", "--ckpt_path=gone.ckpt").refused("gone.ckpt does not exist")
    run("test", "--ckpt_path", translator).refused("is a folder", "best.ckpt")
    run("test").refused("--ckpt_path")


def test_a_newer_format_is_refused(best):
    path = edited(best, lambda contents: contents["leyden"].update(format_version=99))
    run("predict", "--ckpt_path", path).refused("format 99", "Upgrade")


class MakesFolder:
    def __reduce__(self):
        return Path.mkdir, (Path("made"),)


def test_pickled_objects_are_not_run(best):
    path = edited(best, lambda contents: contents.update(extra=MakesFolder()))
    run("predict", "--ckpt_path", path).refused("Python objects")
    assert not Path("made").exists()


@pytest.fixture
def stranger():
    Path("stranger.py").write_text(
        "open('imported', 'w').close()\n"
        "from leyden.models.nmt import Translator\n"
        "class Model(Translator): pass\n"
    )
    yield
    sys.modules.pop("stranger", None)


def with_setting(best, section, key, value):
    return edited(best, lambda c: c["leyden"]["config"][section].update({key: value}))


NESTED = {"class_path": "stranger.Model"}
DDP = {"class_path": "DDPStrategy", "init_args": {"cluster_environment": "stranger.Model"}}


@pytest.mark.parametrize(
    ("command", "section", "key", "value"),
    [
        ("predict", "model", "class_path", "stranger.Model"),
        ("test", "data", "class_path", "stranger.Model"),
        ("fit", "trainer", "callbacks", [NESTED]),
        ("fit", "trainer", "callbacks", json.dumps(NESTED)),
        ("fit", "trainer", "logger", "stranger.Model"),
        ("fit", "trainer", "strategy", DDP),
    ],
)
def test_an_unknown_module_is_refused_without_being_imported(
    best, stranger, command, section, key, value
):
    path = with_setting(best, section, key, value)
    run(command, "--ckpt_path", path).refused("stranger.Model", "--allow_import stranger")
    assert not Path("imported").exists()


def test_load_refuses_an_unknown_module_until_it_is_allowed(best, stranger):
    sys.path.insert(0, str(Path.cwd()))
    path = with_setting(best, "model", "class_path", "stranger.Model")
    with pytest.raises(UserError, match=r"allow_import=\['stranger'\]"):
        leyden.load(path)
    assert not Path("imported").exists()
    assert type(leyden.load(path, allow_import=["stranger"])).__module__ == "stranger"


@pytest.mark.parametrize("consent", ["--allow_import=stranger", "--model=stranger.Model"])
def test_naming_a_plugin_allows_it(best, stranger, consent):
    path = with_setting(best, "model", "class_path", "stranger.Model")
    assert run("predict", "--ckpt_path", path, consent, stdin="He sings.").succeeded().out.strip()


def test_a_file_named_like_a_class_allows_nothing(best, stranger):
    shutil.move(with_setting(best, "model", "class_path", "stranger.Model"), "stranger.CKPT")
    Path("stranger.TXT").write_text("He sings.")
    run("predict", "--ckpt_path=stranger.CKPT", "--input=stranger.TXT").refused("--allow_import")


def test_the_limit_on_imports_ends_with_the_command(best, stranger):
    run("predict", "--ckpt_path", best).succeeded()
    run("check", *harness.TINY_NMT, "--model=stranger.Model").succeeded()


def test_a_checkpoint_may_not_name_what_starts_programs(best):
    contents = torch.load(best, weights_only=True)
    contents["leyden"]["config"]["model"] = {"class_path": "leyden.testing.jobs.Job"}
    torch.save(contents, "changed.ckpt")
    run("predict", "--ckpt_path=changed.ckpt").refused("leyden.testing.jobs.Job", "no run uses")
