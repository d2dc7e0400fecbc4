"""Running a recipe's sizing rule, or recalling what it chose for a run that is resumed."""

from typing import Any

import pytorch_lightning as pl
from jsonargparse import ArgumentParser, Namespace

from leyden.cli.request import Request
from leyden.cli.starting_point import StartingPoint
from leyden.config.parser_internals import import_object
from leyden.config.setting_names import flatten
from leyden.config.sizing import Choice, Choices
from leyden.errors import UserError, require, unwrapped
from leyden.io.notes import held_back


def choices(
    config: Namespace, settings: dict[str, Any], request: Request, start: StartingPoint
) -> list[Choice]:
    """Return the choices for the settings that the user has left open.

    Args:
        config: The parsed command, without them.
        settings: The same, as plain values.
    """
    given = [key for key, _ in request.settings]
    if start.saved and start.resumes:  # a later release's rule may choose otherwise
        chosen = Choices(dict(flatten(settings)), given)
        for stored in start.saved.record.get("choices", ()):
            chosen.choose(**stored)
        return chosen.made
    if config.get("sizing") is None:
        return []
    # Weights that are fine-tuned fix the network and what it reads, but not the run's length.
    given += [key for key, _ in flatten(start.settings) if key.startswith(("model.", "data."))]
    try:
        rule = import_object(config.sizing)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"--sizing {config.sizing} cannot be imported: {error}") from None
    require(callable(rule), f"--sizing {config.sizing} must name a function.")
    chosen = Choices(dict(flatten(settings)), given)
    with held_back():  # the run's own datamodule tells the same notes
        rule(_datamodule(config), chosen)
    return chosen.made


def _datamodule(config: Namespace) -> pl.LightningDataModule:
    require(config.get("data"), "--sizing needs data. Give a recipe with --config, or --data.")
    parser = ArgumentParser(exit_on_error=False)
    parser.add_subclass_arguments(pl.LightningDataModule, "data", fail_untyped=False)
    with unwrapped():
        return parser.instantiate(Namespace(data=config.data.clone())).data
