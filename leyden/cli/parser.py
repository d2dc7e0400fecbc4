"""LightningCLI, set up for one command."""

import json
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from jsonargparse import Namespace
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI

# Importing the tasks lets configs name their classes without the module.
import leyden.datamodules.nmt
import leyden.models.nmt  # noqa: F401
from leyden import callbacks, yaml_reader
from leyden.cli import usage
from leyden.cli.inheritance import Inheritance
from leyden.cli.parse_errors import explaining_parse_errors
from leyden.cli.request import Request
from leyden.errors import UserError, require, unwrapped
from leyden.loggers.tracking import Tracking
from leyden.training.trainer import Trainer

SECTIONS: dict[str, type[pl.Callback]] = {
    "lambdas": callbacks.LambdaSchedules,
    "averaging": callbacks.WeightAveraging,
    "early_stopping": callbacks.EarlyStopping,
    "checkpoint": callbacks.Checkpoints,
}
_OF_ONE_COMMAND = (
    "config",
    "run_dir",
    "ckpt_path",
    "allow_import",
    "input",
    "output",
    "chunk_size",
)


class CLI(LightningCLI):
    """Parses a request. Objects are built on demand, once the command has decided to go ahead.

    There is a parser per command, not a subcommand each, since only one is ever needed.
    """

    def __init__(self, request: Request, inheritance: Inheritance) -> None:
        self.request, self.inheritance = request, inheritance
        super().__init__(
            trainer_class=Trainer,
            save_config_callback=None,
            seed_everything_default=0,
            run=False,
            parser_kwargs={
                "prog": f"{usage.program()} {request.command}",
                "description": usage.COMMANDS[request.command],
                "usage": "%(prog)s [--config RECIPE] [--section.option VALUE ...]",
                "parser_mode": yaml_reader.PARSER_MODE,
                "exit_on_error": False,
                "allow_abbrev": False,
                "dump_header": None,
            },
        )

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        command, add = self.request.command, parser.add_argument
        training = command in ("fit", "check")
        add("--run_dir", type=Path | None, help="fit's folder; by default runs/<recipe>/<time>.")
        use = "to resume from" if training else "to use"
        add("--ckpt_path", type=Path | None, help=f"The checkpoint {use}.")
        add("--init_from", type=Path | None, help="Fine-tune this checkpoint, with its vocabulary.")
        add(
            "--allow_import",
            type=list[str] | str | None,
            help="Modules outside Leyden that the checkpoint may import, such as a plugin.",
        )
        if command == "predict":
            add("--input", type=Path, default=Path("-"), help="The input; - is standard input.")
            add("--output", type=Path, default=Path("-"), help="The output; - is standard output.")
            add("--chunk_size", type=int, default=1000, help="Inputs held at a time, per device.")
        elif not training:
            add("--output", type=Path | None, help="Write the scores here, as one JSON object.")
        for section, callback in SECTIONS.items():
            parser.add_lightning_class_args(callback, section)
        parser.add_class_arguments(Tracking, "wandb")
        parser.link_arguments(
            "data", "model.init_args.vocabs", self._vocabs, apply_on="instantiate"
        )
        if command == "predict":
            parser.set_defaults({"trainer.devices": 1})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        inherited = self.inheritance.settings
        first = [f"--config={json.dumps(inherited)}"] if inherited else []
        with explaining_parse_errors(parser):
            self.config = parser.parse_args([*first, *self.request.configs, *self.request.flags])
        self.path_settings: list[str] = []
        for key, value in list(self.config.items()):
            if key not in _OF_ONE_COMMAND:
                self.config[key] = self._anchored(value, key.replace(".init_args.", "."))

    def instantiate_classes(self) -> None:
        """Deferred to `build`."""

    def build(self) -> None:
        """Make the datamodule, the model and the callbacks."""
        with unwrapped():
            self.config_init = self.parser.instantiate(self.config)
        self.datamodule, self.model = self.config_init.get("data"), self.config_init["model"]
        require(
            self.model.automatic_optimization or not self.config.get("lr_scheduler"),
            f"--lr_scheduler does not apply to {type(self.model).__name__}, which steps its own "
            "optimizers. See its settings for the learning rate's warm-up and decay.",
        )
        self._add_configure_optimizers_method_to_model(None)

    def make_trainer(self, extra_callbacks: list[pl.Callback], **overrides: Any) -> Trainer:
        """Make the trainer that the config describes."""
        settings = {**self.config_init["trainer"], **overrides}
        own = settings["callbacks"] or []
        chosen = [*(own if isinstance(own, list) else [own]), *extra_callbacks]
        has_bar = any(isinstance(each, pl.callbacks.ProgressBar) for each in chosen)
        if settings["enable_progress_bar"] is not False and not has_bar:
            chosen.append(callbacks.Progress())
        try:
            return Trainer(**{**settings, "callbacks": chosen})
        except (pl.utilities.exceptions.MisconfigurationException, ValueError, TypeError) as error:
            raise UserError(f"--trainer: {error}") from None

    def make_inference_trainer(
        self, extra_callbacks: list[pl.Callback], **overrides: Any
    ) -> Trainer:
        """Make a trainer that writes nothing, in full precision unless another is asked for."""
        settings = self.config.trainer
        precision = settings.precision or (None if settings.plugins else "32-true")
        fixed = {"logger": False, "enable_checkpointing": False, "callbacks": None}
        # Sharded weights cannot be gathered in inference mode.
        return self.make_trainer(
            extra_callbacks, precision=precision, inference_mode=False, **fixed, **overrides
        )

    def resolved(self, config: Namespace | None = None) -> dict[str, Any]:
        """Return every setting of the run, as plain values."""
        text = self.parser.dump(self.config if config is None else config, skip_unset=False)
        return {k: v for k, v in yaml_reader.parse(text).items() if k not in _OF_ONE_COMMAND}

    def completed(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Return a checkpoint's settings, with defaults for any that its release did not have."""
        with explaining_parse_errors(self.parser):
            return self.resolved(self.parser.parse_args([f"--config={json.dumps(saved)}"]))

    def _vocabs(self, data: Any) -> Any:
        saved = self.inheritance.saved
        vocabs = saved.record.get("vocabs") if saved else None
        if vocabs is None:
            return getattr(data, "vocabs", None)
        if data is not None:
            data.vocabs = vocabs  # so that no training file is read
        return vocabs

    def _anchored(self, value: Any, key: str) -> Any:
        """Make paths absolute, so that a checkpoint finds its data from any folder."""
        if isinstance(value, dict):
            return {name: self._anchored(item, f"{key}.{name}") for name, item in value.items()}
        if isinstance(value, Path):
            self.path_settings.append(key)
            return value.expanduser().absolute()
        return value
