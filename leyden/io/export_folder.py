"""An export's folder: which files are the export's, and how new ones are moved in."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import filelock

from leyden.io import files, ownership
from leyden.io.release import VERSION

log = logging.getLogger(__name__)
MANIFEST = "export.json"
_STAGING = ".export"


@dataclass(frozen=True)
class ExportFolder:
    """A folder whose `export.json` lists the files that exports have put there."""

    path: Path

    def listed(self) -> dict[str, list[str]]:
        """Return each file's name, with the checksums that it may have. Old lists give none."""
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            names = manifest["files"] if "leyden" in manifest else ()
            return {str(name): [*manifest.get("sha256", {}).get(name, ())] for name in names}
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return {}

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty folder on the same filesystem, and clear what killed exports left."""
        self.path.mkdir(parents=True, exist_ok=True)
        files.remove_abandoned_partials(self.path / MANIFEST)
        for left in self.path.glob(f"{_STAGING}*{files.PARTIAL_SUFFIX}/"):
            with suppress(OSError):  # a timeout is one, and means that its export is at work
                with filelock.FileLock(left / ".lock", timeout=0):
                    pass
                shutil.rmtree(left)
        with (
            TemporaryDirectory(files.PARTIAL_SUFFIX, _STAGING, self.path) as own,
            filelock.FileLock(Path(own, ".lock")),
        ):
            (staged := Path(own, "files")).mkdir()
            yield staged

    def move_in(self, staged: Path) -> list[str]:
        """Move every staged file to its place, or refuse before any is moved. Return the names."""
        found = sorted(path for path in staged.rglob("*") if path.is_file())
        new = {path.relative_to(staged).as_posix(): files.sha256(path) for path in found}
        earlier = self.listed()
        ours = {self.path / name for name in earlier}
        for name in (*new, MANIFEST):
            ownership.require_replaceable(
                self.path / name, ours.__contains__, "from an export", "--output"
            )
        for name in new:
            path, known = self.path / name, earlier.get(name)
            if known and path.is_file() and files.sha256(path) not in known:
                log.warning(
                    "%s had been changed, and is kept as %s.", path, ownership.back_up(path)
                )
        # The list goes first and allows either version, so that a kill leaves no file unlisted.
        either = {x: [*earlier.get(x, ()), new[x]] if earlier.get(x) != [] else [] for x in new}
        self._write_manifest(earlier | either)
        for name in new:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(self.path / name)
        remaining = {name: x for name, x in earlier.items() if os.path.lexists(self.path / name)}
        self._write_manifest(remaining | {name: [digest] for name, digest in new.items()})
        return list(new)

    def _write_manifest(self, listed: dict[str, list[str]]) -> None:
        known = {name: digests for name, digests in sorted(listed.items()) if digests}
        manifest = {"leyden": VERSION, "files": sorted({*listed, MANIFEST}), "sha256": known}
        files.write_text(self.path / MANIFEST, json.dumps(manifest, indent=2) + "\n")
