"""Weights & Biases, without prompts or hangs."""

import logging
import os
import re
import secrets
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from leyden.errors import Interrupted, LeydenError, UserError
from leyden.exhibits import Exhibit
from leyden.io import files, ownership
from leyden.io.experiment_folder import ExperimentFolder
from leyden.io.passwords import without_passwords
from leyden.io.run_folder import RunFolder
from leyden.loggers import wandb_account, wandb_media, wandb_privacy

log = logging.getLogger(__name__)

_SECONDS_TO_UPLOAD_A_MODEL = 600


@dataclass
class WandbSettings:
    """Weights & Biases.

    Args:
        mode: auto follows W&B's own setting, from WANDB_MODE, `wandb offline` or `wandb disabled`.
            Without a login or a reachable server, the run is logged offline.
        project: By default W&B's own setting, else leyden.
        entity: The user or team.
        name: By default the run folder's.
        group: Groups runs in the interface. The runs of `--seeds` have their folder's name.
        tags: Labels for the run.
        timeout: Seconds to wait for the server: before logging offline, and for the last uploads.
        log_exhibits: At each validation, log what the task shows, such as translations or its
            worst mistakes. These quote the data, so auto logs them only for Leyden's generated
            samples and public benchmarks.
        log_model: When the run finishes, log best.ckpt as a model artifact.
    """

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] | None = None
    timeout: float = 20.0
    log_exhibits: bool | Literal["auto"] = "auto"
    log_model: bool = False


class WandbRun:
    """A run folder's W&B run. Its id is kept in the folder, so resuming continues it.

    Attributes:
        shows_data: Whether W&B may be given anything that quotes the data.
    """

    def __init__(
        self, settings: WandbSettings, offline: bool, folder: RunFolder, record: dict[str, Any]
    ) -> None:
        import wandb

        self._folder, self._settings, self.offline = folder, settings, offline
        self._experiment, asked = ExperimentFolder.around(folder), settings.log_exhibits
        self.shows_data = wandb_privacy.is_public(record) if asked == "auto" else asked
        id_file = folder.path / "wandb" / "run-id"
        if not ownership.holds_something(id_file):
            given = None if self._experiment else os.environ.get("WANDB_RUN_ID")  # is one run's
            known = folder.read_summary().get("wandb", {}).get("id") or given
            files.write_text(id_file, known or secrets.token_hex(4))
        self.id = id_file.read_text().strip()
        config, reason = wandb_privacy.without_loggers_settings(record["config"]), ""
        try:
            if not offline:
                reason = wandb_account.why_offline(settings.timeout)
                self.offline = bool(reason)
            self._run = self._start(config)
        except wandb.Error as error:
            if self.offline:
                raise
            _end_helper()
            self.offline, reason = True, f"the server did not accept the run: {error}"
            self._run = self._start(config)
        self._run.define_metric("trainer/global_step")
        self._run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
        self.logger = wandb_privacy.PrivateWandbLogger(experiment=self._run, save_dir=folder.path)
        log.info("W&B: %s%s", without_passwords(f"{reason}; ") if reason else "", self.location())
        if asked is True and not wandb_privacy.is_public(record):
            log.info("W&B gets exhibits of your data, because wandb.log_exhibits is true.")

    @classmethod
    def open(
        cls, settings: WandbSettings, folder: RunFolder, record: dict[str, Any]
    ) -> "WandbRun | None":
        """Start or continue the run, unless W&B is disabled or does not work on this machine."""
        try:
            mode = wandb_account.mode() if settings.mode == "auto" else settings.mode
            if mode == "disabled":
                return None
            return cls(settings, mode in ("offline", "dryrun"), folder, record)
        except LeydenError:
            raise
        except Exception as error:
            import wandb

            failure = f"W&B could not start ({without_passwords(error)})."
            if isinstance(error, wandb.errors.UsageError | ValueError):  # one of its settings
                raise UserError(f"{failure} Try --wandb.mode disabled.") from None
            log.warning("%s The run goes on without it.", failure)
            _end_helper()
            return None

    def location(self) -> str:
        """Return the run's address, or how to upload it."""
        if not self.offline:
            return without_passwords(self._run.url)
        runs = f"{shlex.quote(str(self._folder.path / 'wandb'))}/offline-run-*"
        return f"logged offline. To upload: wandb login && wandb sync {runs}"

    def show(self, step: int, exhibits: list[Exhibit], draw: wandb_media.Draw) -> None:
        """Log a validation's exhibits, each as `exhibits/<title>`."""
        if exhibits:
            self._run.log(
                {**wandb_media.from_exhibits(exhibits, draw), "trainer/global_step": step}
            )

    def finish(self, best: dict[str, Any], summary: dict[str, Any], failed: bool) -> None:
        """Log the results and close the run. All is safe in the folder, so a failure only warns."""
        if self._settings.log_model and not failed:
            with _warning(f"{self._folder.best} was not logged to W&B"):
                self._log_model(best)
        sync = f"wandb sync {shlex.quote(str(Path(self._run.dir).parent))}"
        with _warning(f"W&B's record of the run is incomplete; `{sync}` uploads what there is"):
            try:
                self._run.summary.update(self._results(best, summary))
                self._run.finish(exit_code=int(failed))
            except Exception:
                _end_helper()
                raise

    def _results(self, best: dict[str, Any], summary: dict[str, Any]) -> dict[str, Any]:
        results = {f"best/{name}": value for name, value in best.get("scores", {}).items()}
        results |= {f"protocol/{name}": text for name, text in self._protocol(best).items()}
        results |= {"best/step": best["step"]} if best else {}
        if "verdict" in summary:
            # A reason may name a class. An empty one replaces that of an earlier attempt.
            reason = summary.get("reason", "") if self.shows_data else ""
            results |= {"verdict": summary["verdict"], "reason": reason}
        return results

    def _protocol(self, best: dict[str, Any]) -> dict[str, str]:
        protocol = dict(best.get("protocol", {}))
        return protocol if self.shows_data else wandb_privacy.without_names(protocol)

    def _log_model(self, best: dict[str, Any]) -> None:
        import wandb

        name = "model-" + re.sub(r"[^\w.-]", "_", self.id, flags=re.ASCII)
        withheld = ("samples",) if self.shows_data else ("samples", "reason")
        about = {key: value for key, value in best.items() if key not in withheld}
        about |= {"protocol": self._protocol(best)} if "protocol" in about else {}
        artifact = wandb.Artifact(name, type="model", metadata=about)
        artifact.add_file(str(self._folder.best))
        self._run.log_artifact(artifact, aliases=["best"])

    def _start(self, config: dict[str, Any]) -> Any:
        import wandb

        settings, own = self._settings, wandb_account.settings()
        patience = max(settings.timeout, _SECONDS_TO_UPLOAD_A_MODEL * settings.log_model)
        group = self._experiment.name if self._experiment else None
        name = "/".join(filter(None, [group, self._folder.path.resolve().name]))
        return wandb.init(
            id=self.id,
            resume=None if self.offline else "allow",
            mode="offline" if self.offline else "online",
            dir=self._folder.path,
            project=settings.project or os.environ.get("WANDB_PROJECT") or own.project or "leyden",
            entity=settings.entity,
            name=settings.name or os.environ.get("WANDB_NAME") or name,
            group=settings.group or os.environ.get("WANDB_RUN_GROUP") or group,
            tags=settings.tags,
            config=config,
            allow_val_change=True,
            reinit="create_new",
            settings=wandb.Settings(
                silent=True,
                console="off",  # the console shows samples, and warnings that quote the data
                # Its record of the machine has the command line, with any other logger's key.
                x_disable_meta=own.x_disable_meta or bool(config["trainer"].get("logger")),
                init_timeout=settings.timeout,
                finish_timeout=own.finish_timeout or patience,
                finish_timeout_raises=True,
            ),
        )


@contextmanager
def _warning(consequence: str) -> Iterator[None]:
    try:
        yield
    except Interrupted:
        raise
    except Exception as error:
        log.warning("%s. %s: %s", consequence, type(error).__name__, without_passwords(error))


def _end_helper() -> None:
    """Let go of W&B's helper process after a failure, or it would fail again as Python exits."""
    import wandb

    if wandb.run is None:  # it would end a run that a Python caller has open
        with suppress(Exception, SystemExit):  # W&B passes a dead helper's status to `sys.exit`
            wandb.teardown()
