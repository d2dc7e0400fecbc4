"""Weights & Biases, without prompts or hangs."""

import logging
import netrc
import os
import re
import secrets
import shlex
import urllib.error
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from pytorch_lightning.loggers import WandbLogger

from leyden.errors import UserError
from leyden.exhibits import Exhibit
from leyden.io import files
from leyden.loggers import wandb_media

log = logging.getLogger(__name__)


@dataclass
class WandbSettings:
    """Weights & Biases.

    Args:
        mode: auto follows WANDB_MODE, else is online. Without an API key or a reachable server,
            the run is logged offline.
        project: By default WANDB_PROJECT, else leyden.
        entity: The user or team.
        name: By default the run folder's.
        group: Groups runs in the interface.
        tags: Labels for the run.
        timeout: Seconds to wait for the server before logging offline.
        log_exhibits: At each validation, log what the task shows, such as translations or its
            worst mistakes. These hold a little of the validation data.
        log_model: When the run finishes, log best.ckpt as a model artifact.
    """

    mode: Literal["auto", "online", "offline", "disabled"] = "auto"
    project: str | None = None
    entity: str | None = None
    name: str | None = None
    group: str | None = None
    tags: list[str] | None = None
    timeout: float = 20.0
    log_exhibits: bool = True
    log_model: bool = False


class WandbRun:
    """A run folder's W&B run. Its id is kept in the folder, so resuming continues it."""

    def __init__(
        self, settings: WandbSettings, mode: str, folder: Path, config: dict[str, Any]
    ) -> None:
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        import wandb

        self._folder, self._settings = folder, settings
        id_file = folder / "wandb" / "run-id"
        if not id_file.exists():
            files.write_text(id_file, os.environ.get("WANDB_RUN_ID") or secrets.token_hex(4))
        self.id = id_file.read_text().strip()
        reason = "" if mode == "offline" else _why_offline(settings.timeout)
        self.offline = mode == "offline" or bool(reason)
        try:
            try:
                self._run = self._start(config)
            except wandb.Error as error:
                if self.offline:
                    raise
                if wandb.run is None:  # it would end a run that a Python caller has open
                    wandb.teardown()
                self.offline, reason = True, f"the server did not accept the run: {error}"
                self._run = self._start(config)
        except (wandb.Error, ValueError) as error:
            raise UserError(f"W&B could not start ({error}). Try --wandb.mode disabled.") from None
        self._run.define_metric("trainer/global_step")
        self._run.define_metric("*", step_metric="trainer/global_step", step_sync=True)
        self.logger = WandbLogger(experiment=self._run, save_dir=folder)
        log.info("W&B: %s%s", f"{reason}; " if reason else "", self.location())

    @classmethod
    def open(
        cls, settings: WandbSettings, folder: Path, config: dict[str, Any]
    ) -> "WandbRun | None":
        mode = os.environ.get("WANDB_MODE", "online") if settings.mode == "auto" else settings.mode
        if mode == "disabled":
            return None
        return cls(
            settings, "offline" if mode in ("offline", "dryrun") else "online", folder, config
        )

    def location(self) -> str:
        """Return the run's address, or how to upload it."""
        if not self.offline:
            return str(self._run.url)
        runs = f"{shlex.quote(str(self._folder / 'wandb'))}/offline-run-*"
        return f"logged offline. To upload: wandb login && wandb sync {runs}"

    def show(self, step: int, exhibits: list[Exhibit], draw: wandb_media.Draw) -> None:
        """Log a validation's exhibits, each as `exhibits/<title>`."""
        if exhibits:
            self._run.log(
                {**wandb_media.from_exhibits(exhibits, draw), "trainer/global_step": step}
            )

    def log_model(self, checkpoint: Path, best: dict[str, Any]) -> None:
        """Log the best checkpoint. It is safe in the run folder, so a failure is only reported."""
        import wandb

        name = "model-" + re.sub(r"[^\w.-]", "_", self.id, flags=re.ASCII)
        about = {key: value for key, value in best.items() if key != "samples"}
        try:
            artifact = wandb.Artifact(name, type="model", metadata=about)
            artifact.add_file(str(checkpoint))
            self._run.log_artifact(artifact, aliases=["best"])
        except (wandb.Error, OSError, ValueError) as error:
            log.warning("%s was not logged to W&B: %s", checkpoint, error)

    def describe_best(self, best: dict[str, Any]) -> None:
        """Add to the summary when the best scores were reached, and how they were computed."""
        protocol = {f"protocol/{name}": text for name, text in best.get("protocol", {}).items()}
        self._run.summary.update(protocol | ({"best/step": best["step"]} if best else {}))

    def record_verdict(self, summary: dict[str, Any]) -> None:
        """Copy a finished run's verdict. An empty reason replaces that of an earlier attempt."""
        if "verdict" in summary:
            self._run.summary.update({key: summary.get(key, "") for key in ("verdict", "reason")})

    def finish(self, scores: dict[str, float], failed: bool) -> None:
        self._run.summary.update({f"best/{name}": value for name, value in scores.items()})
        self._run.finish(exit_code=int(failed))

    def _start(self, config: dict[str, Any]) -> Any:
        import wandb

        settings = self._settings
        return wandb.init(
            id=self.id,
            resume=None if self.offline else "allow",
            mode="offline" if self.offline else "online",
            dir=self._folder,
            project=settings.project or os.environ.get("WANDB_PROJECT", "leyden"),
            entity=settings.entity,
            name=settings.name or os.environ.get("WANDB_NAME") or self._folder.resolve().name,
            group=settings.group,
            tags=settings.tags,
            config=config,
            allow_val_change=True,
            reinit="create_new",
            settings=wandb.Settings(silent=True, console="off", init_timeout=settings.timeout),
        )


def _why_offline(timeout: float) -> str:
    """Look before W&B does: with no key it prompts, and with no server it retries for minutes."""
    import wandb

    server = os.environ.get("WANDB_BASE_URL") or wandb.setup().settings.base_url
    if not _has_key(urlsplit(server).netloc):
        return "no API key"
    try:
        urllib.request.urlopen(server, timeout=timeout).close()
    except urllib.error.HTTPError:
        pass  # any answer will do
    except OSError:
        return f"{server} is not answering"
    return ""


def _has_key(host: str) -> bool:
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    homes = [Path.home() / ".netrc", Path.home() / "_netrc"]
    for path in [os.environ["NETRC"]] if os.environ.get("NETRC") else homes:
        try:
            if host in netrc.netrc(path).hosts:
                return True
        except (OSError, netrc.NetrcParseError):
            continue
    return False
