"""A sweep's folder: where each file is, and what it was started with."""

import json
import secrets
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import filelock

from leyden.errors import UserError, require
from leyden.io import files
from leyden.io.run_folder import RunFolder, to_json
from leyden.sweeps import fit_flags, storage
from leyden.sweeps.study import Study
from leyden.sweeps.sweep_file import Sweep


@dataclass(frozen=True)
class SweepOptions:
    """What the command gave a sweep beside its file. `sweep.json` stores these fields by name.

    Attributes:
        storage: A database's URL, without its password.
        study: The sweep's name in the storage.
        home: The folder's id, which tells its trials from those of other machines that share
            the database.
    """

    flags: list[str]
    seed: int
    storage: str | None
    study: str
    home: str = field(default_factory=lambda: secrets.token_hex(8))
    format_version: int = 1


@dataclass(frozen=True)
class SweepFolder:
    """The paths in one sweep folder."""

    path: Path

    @property
    def sweep_file(self) -> Path:
        return self.path / "sweep.yaml"

    @property
    def options_file(self) -> Path:
        return self.path / "sweep.json"

    @property
    def ranking(self) -> Path:
        return self.path / "ranking.json"

    @property
    def best(self) -> Path:
        return self.path / "best.yaml"

    def trial(self, number: int) -> RunFolder:
        return RunFolder(self.path / "trials" / str(number))

    def locked(self) -> filelock.BaseFileLock:
        """Return the lock that workers hold briefly, to add a trial or to write the ranking."""
        return filelock.FileLock(self.path / ".sweep.lock")

    def read_options(self) -> SweepOptions | None:
        if not self.options_file.exists():
            return None
        try:
            return SweepOptions(**json.loads(self.options_file.read_bytes()))
        except (ValueError, TypeError):
            raise UserError(
                f"{self.options_file} is not a sweep's, or is a newer release's. "
                "Choose another --run_dir."
            ) from None

    def require_no_overwrite(self, source: Path) -> None:
        """Refuse to start a sweep over a run, or over files that have the names of its own."""
        require(not self.path.is_file(), f"--run_dir {self.path} is a file; name a folder.")
        as_run = RunFolder(self.path)
        taken = [self.best, self.ranking, self.path / "trials", as_run.report, as_run.summary]
        taken += [] if source.resolve() == self.sweep_file.resolve() else [self.sweep_file]
        for path in taken:
            require(
                not path.exists() or self.options_file.exists(),
                f"{path} exists, but {self.path} holds no sweep. Choose another --run_dir.",
            )

    def join(
        self, sweep: Sweep, source: Path, options: SweepOptions, url: str | None
    ) -> tuple[Study, str]:
        """Start the sweep here, or go on with it. Return its study and the folder's id."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self.locked():
            if saved := self.read_options():
                was = saved.storage and storage.redacted(saved.storage)  # as it is spelt today
                remedy = f"--storage {was}" if was else "no --storage"
                require(
                    was == options.storage,
                    f"{self.path} was started with {remedy}. Give the same to resume it.",
                )
                options = replace(options, home=saved.home, study=saved.study)
            opened = storage.database(url) if url else storage.journal(self.path / "optuna.journal")
            study = Study(opened, options.study, sweep, options.seed)
            study.require_same(
                {
                    **sweep.search,
                    "--seed": options.seed,
                    "flags": fit_flags.defining(options.flags),
                },
                str(self.path) if saved or not url else f"The study {options.study} in --storage",
                "Undo the change, or choose another --run_dir"
                + (" and give the sweep another name." if url else "."),
            )
            files.write_text(self.options_file, to_json(asdict(options)))
            contents = source.read_bytes()
            with files.atomic_write(self.sweep_file) as copy:
                copy.write(contents)
        return study, options.home
