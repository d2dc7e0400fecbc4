"""Building a model from a checkpoint alone."""

import inspect
import os
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from jsonargparse import ArgumentError, ArgumentParser
from torch import nn

from leyden.config import trust, yaml_reader
from leyden.config.parser_internals import import_object
from leyden.errors import UserError, require, suggestion, unwrapped
from leyden.io import checkpoint, inheritance
from leyden.nn.allocator import keep_freed_memory


def load_model(
    path: str | os.PathLike[str], allow_import: Iterable[str], settings: Mapping[str, Any]
) -> pl.LightningModule:
    """See `leyden.load`."""
    path = Path(path)
    contents = checkpoint.read(path)
    allowed = [allow_import] if isinstance(allow_import, str) else allow_import
    with trust.imports_limited(allowed, path, "allow_import=['{}']"):
        try:
            model = _build(contents[checkpoint.RECORD], settings)
        except (ArgumentError, ImportError, KeyError) as error:
            raise UserError(f"The model in {path} cannot be built: {error}") from None
    keep_freed_memory()
    frozen = [module for module in model.modules() if not module.training]
    # Lightning trains a module in whatever mode it finds it. The hook is put on the object, since
    # the class may be any LightningModule, and the trainer any Trainer.
    model.setup = partial(_setup_after_loading, model, frozen)  # type: ignore[method-assign]
    return load_weights(model, contents, path)


def _setup_after_loading(model: pl.LightningModule, frozen: list[nn.Module], stage: str) -> None:
    """Undo loading's `eval()` for a first fit, unless the user has already chosen the modes."""
    if stage == "fit":
        del model.setup
        if not model.training:
            model.train()
            for module in frozen:
                module.training = False
    type(model).setup(model, stage)


def load_weights(
    model: pl.LightningModule, contents: dict[str, Any], path: Path
) -> pl.LightningModule:
    """Give a new model the weights of a checkpoint that has been read, with no trainer."""
    model.configure_model()
    model.on_load_checkpoint(contents)
    with checkpoint.explaining_mismatch(path):
        model.load_state_dict(contents["state_dict"])
    return model.eval()


def _build(record: Mapping[str, Any], settings: Mapping[str, Any]) -> pl.LightningModule:
    saved = inheritance.for_new_run(record["config"])["model"]
    arguments = dict(saved.get("init_args", {}))
    accepted = {*inspect.signature(import_object(saved["class_path"])).parameters, *arguments}
    for name in settings:
        require(name in accepted, f"The model has no setting {name}." + suggestion(name, accepted))
    if "vocabs" in accepted:
        arguments["vocabs"] = record["vocabs"]
    parser = ArgumentParser(exit_on_error=False, parser_mode=yaml_reader.PARSER_MODE)
    parser.add_subclass_arguments(pl.LightningModule, "model", fail_untyped=False)
    config = parser.parse_object({"model": {**saved, "init_args": {**arguments, **settings}}})
    with unwrapped():
        return parser.instantiate(config).model
