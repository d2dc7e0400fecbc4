"""LightningCLI, set up for one command."""

import copy
import inspect
import logging
import os
from importlib import import_module
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from jsonargparse import Namespace
from pytorch_lightning.cli import LightningArgumentParser, LightningCLI
from pytorch_lightning.utilities.exceptions import MisconfigurationException

from leyden import callbacks
from leyden.cli import config_files, sizing, usage
from leyden.cli.parse_errors import explaining_parse_errors, refuse_misplaced_nulls
from leyden.cli.request import Request
from leyden.cli.starting_point import StartingPoint
from leyden.config import yaml_reader
from leyden.config.parser_internals import import_object
from leyden.config.setting_names import flatten, setting
from leyden.config.sizing import LENGTHS, Choice
from leyden.errors import UserError, require, unwrapped
from leyden.loggers.wandb_run import WandbSettings
from leyden.protocols import GrowsVocabs
from leyden.training import cluster
from leyden.training.trainer import Trainer
from leyden.training.updates import ManualUpdates

log = logging.getLogger(__name__)

SECTIONS: dict[str, type[pl.Callback]] = {
    "lambdas": callbacks.LambdaSchedules,
    "averaging": callbacks.MovingAverage,
    "early_stopping": callbacks.EarlyStop,
    "checkpoint": callbacks.Checkpoints,
}
TASKS = ("image", "kg", "nmt", "parser")
_COMMAND_OPTIONS = (
    "config",
    "run_dir",
    "seeds",
    "ckpt_path",
    "allow_import",
    "input",
    "output",
    "chunk_size",
    "format",
    "sizing",
)
_OF_THE_SPLIT = ("data.split_seed", "data.val_fraction", "data.max_held_out")
_PREDICTIONS_HELP = "The output; - is standard output. A name in .csv or .tsv gets a table."
_SCORES_HELP = "Write the scores here: as a table to .csv, .tsv, .tex or .md, and else as JSON."
_RUN_DIR_HELP = {
    **dict.fromkeys(("fit", "check"), "fit's folder; by default runs/<recipe>/<time>."),
    "test": "Without --ckpt_path: test this run, or every run under it, and record the scores.",
    "": "Without --ckpt_path: use this run's best checkpoint.",
}
_OTHER_LENGTH = {
    "trainer.max_steps": ("trainer.max_epochs", None),
    "trainer.max_epochs": ("trainer.max_steps", -1),
}


class CLI(LightningCLI):
    """Parses a request. Objects are built on demand, once the command has decided to go ahead.

    There is a parser per command, not a subcommand each, since only one is ever needed.
    """

    def __init__(self, request: Request, start: StartingPoint) -> None:
        self.request, self.start = request, start
        if request.only_prints or request.may_abbreviate_a_class:
            for task in TASKS:  # the parser knows a class by its bare name once it is imported
                import_module(f"leyden.models.{task}")
                import_module(f"leyden.datamodules.{task}")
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
        add("--run_dir", type=Path | None, help=_RUN_DIR_HELP.get(command, _RUN_DIR_HELP[""]))
        if training:
            add("--seeds", type=Any, help="Train a run for each of these, as in 1,2,3 or 1-5.")
        use = "to resume from" if training else "to use"
        add("--ckpt_path", type=Path | None, help=f"The checkpoint {use}.")
        add("--init_from", type=Path | None, help="Fine-tune this checkpoint, with its vocabulary.")
        add(
            "--allow_import",
            type=list[str] | str | None,
            help="Modules outside Leyden that the checkpoint may import, such as a plugin.",
        )
        add("--sizing", type=str | None, help="A function that chooses settings from the data.")
        if command == "predict":
            add("--input", type=Path, default=Path("-"), help="The input; - is standard input.")
            add("--output", type=Path, default=Path("-"), help=_PREDICTIONS_HELP)
            add("--chunk_size", type=int, default=1000, help="Inputs held at a time, per device.")
        elif command == "export":
            add("--output", type=Path | None, help="The folder to write to.")
            add("--format", type=str | None, help="One of the task's formats; by default all.")
        elif not training:
            add("--output", type=Path | None, help=_SCORES_HELP)
        for section, callback in SECTIONS.items():
            parser.add_lightning_class_args(callback, section)
        parser.add_class_arguments(WandbSettings, "wandb")
        parser.link_arguments(
            "data", "model.init_args.vocabs", self._vocabs, apply_on="instantiate"
        )
        if command == "predict":
            parser.set_defaults({"trainer.devices": 1})

    def parse_arguments(self, parser: LightningArgumentParser, args: Any) -> None:
        self.choices: list[Choice] = []
        request, printing = self.request, self.request.printing_flags
        if request.command not in ("fit", "check"):
            return self._parse(request.flags, {})
        implied = {}
        try:
            self._parse([flag for flag in request.flags if flag not in printing], {})
            implied = self._implied()
        except UserError as error:
            if not printing:  # a config that is too incomplete to run can still be printed
                raise
            if request.get("sizing"):
                log.warning("These are defaults, not the sizing rule's choices. %s", error)
        if implied or printing:
            self._parse(request.flags, implied)

    def _implied(self) -> dict[str, Any]:
        """Return the settings that follow from the parsed ones, from the data or from the run."""
        self.choices = sizing.choices(self.config, self.resolved(), self.request, self.start)
        implied = {choice.setting: choice.value for choice in self.choices}
        # A later word on the run's length replaces an earlier one, in either unit.
        if length := next((key for key in LENGTHS if key in implied), self.request.length):
            other, unlimited = _OTHER_LENGTH[length]
            implied |= {other: unlimited} if self.config[other] not in (None, -1) else {}
        elif self.config.sizing and self.start.saved and self.start.resumes:
            # A flag gave the run its length. Without one, an `auto` recipe's would have no end.
            stored = self.start.saved.record["config"]["trainer"]
            if not any(key in LENGTHS for key, _ in self.request.settings):
                implied |= {key: stored[key.removeprefix("trainer.")] for key in LENGTHS}
        return implied | self.start.pinned(self.request)

    def _parse(self, flags: list[str], implied: dict[str, Any]) -> None:
        """Lay the configs and flags over a checkpoint's settings, and `implied` over them all."""
        inherited, request = self.start.settings, self.request
        first = [config_files.argument(inherited)] if inherited else []
        last = [config_files.dotted_argument(implied)] if implied else []
        with explaining_parse_errors(self.parser):
            self.config = self.parser.parse_args([*first, *request.configs, *flags, *last])
        seed = self.config.seed_everything
        require(0 <= seed < 2**32, f"--seed_everything must be from 0 to {2**32 - 1}.")
        nulls = [key for key, value in dict(request.settings).items() if value is None]
        refuse_misplaced_nulls(self.parser, self.config, [x for x in nulls if x not in implied])
        self._resolved: dict[str, Any] | None = None
        self.path_settings: list[str] = []
        for key, value in list(self.config.items()):
            if key not in _COMMAND_OPTIONS:
                self.config[key] = self._with_absolute_paths(value, setting(key))

    def instantiate_classes(self) -> None:
        """Deferred to `build`."""

    def build(self) -> None:
        """Make the datamodule, the model and the callbacks."""
        saved = self.start.saved
        model_class = import_object(self.config.model.class_path)
        needs_data = "vocabs" in inspect.signature(model_class).parameters
        require(
            self.config.get("data") or not needs_data or (saved and saved.record.get("vocabs")),
            f"{model_class.__name__} needs data. Give a recipe with --config, or --data.",
        )
        self.config_dump = self.resolved()  # or Lightning would dump the config again
        with unwrapped():
            self.config_init = self.parser.instantiate(self.config)
        cluster.take_rank_from(self.config_init["trainer"]["plugins"])
        self.datamodule, self.model = self.config_init.get("data"), self.config_init["model"]
        self._recall_held_out(self.datamodule)
        manual = not self.model.automatic_optimization
        own_optimizers = isinstance(getattr(self.model, "updates", None), ManualUpdates)
        for option, refused in (("lr_scheduler", manual), ("optimizer", own_optimizers)):
            require(
                not (refused and self.config.get(option)),
                f"--{option} does not apply to {type(self.model).__name__}, which steps its own "
                "optimizers. --model.help lists its settings for them.",
            )
        self._add_configure_optimizers_method_to_model(None)

    def section_callbacks(self) -> list[pl.Callback]:
        """Return the callbacks that have a config section each."""
        saver, stopper = self.config_init["checkpoint"], self.config_init["early_stopping"]
        if stopper.monitor is None:
            stopper.monitor, stopper.option = saver.monitor, saver.option
            stopper.mode = saver.mode if stopper.mode == "auto" else stopper.mode
        return [self.config_init[section] for section in SECTIONS]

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
        except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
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

    def resolved(self) -> dict[str, Any]:
        """Return every setting of the run, as plain values."""
        if self._resolved is None:
            self._resolved = self._plain(self.config)
        return copy.deepcopy(self._resolved)

    def _plain(self, config: Namespace) -> dict[str, Any]:
        text = self.parser.dump(config, skip_unset=False, skip_validation=True)  # parsing has
        return {k: v for k, v in yaml_reader.parse(text).items() if k not in _COMMAND_OPTIONS}

    def completed(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Return a checkpoint's settings, with defaults for any that its release did not have."""
        with explaining_parse_errors(self.parser):
            return self._plain(self.parser.parse_args([config_files.argument(saved)]))

    def _recall_held_out(self, data: Any) -> None:
        """Keep a checkpoint's held-out examples held out, unless another split is asked for."""
        saved, record = self.start.saved, getattr(data, "held_out_record", None)
        if saved is not None and record is not None:
            before, now = (dict(flatten(x)) for x in (saved.record["config"], self.resolved()))
            if all(before.get(key) == now.get(key) for key in _OF_THE_SPLIT):
                record.before = saved.record.get("held_out", {})

    def _vocabs(self, data: Any) -> Any:
        saved = self.start.saved
        vocabs = saved.record.get("vocabs") if saved else None
        if vocabs is None:
            return getattr(data, "vocabs", None)
        if data is None:
            return vocabs
        is_fine_tuning = self.request.command in ("fit", "check") and not self.start.resumes
        if is_fine_tuning and isinstance(data, GrowsVocabs):
            self._recall_held_out(data)  # growing reads the training data, and so splits it
            vocabs = data.grown_vocabs(vocabs)
        data.vocabs = vocabs  # so that no training file is read
        return data.vocabs

    def _with_absolute_paths(self, value: Any, key: str) -> Any:
        """Make paths absolute, so that a checkpoint finds its data from any folder."""
        if isinstance(value, dict):
            return {
                name: self._with_absolute_paths(item, f"{key}.{name}")
                for name, item in value.items()
            }
        if isinstance(value, Path):
            self.path_settings.append(key)
            return Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 (pathlib's can raise)
        return value
