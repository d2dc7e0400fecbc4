"""`export`: write a model for use elsewhere."""

import json
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from leyden.cli.parser import CLI
from leyden.config import loading
from leyden.errors import CannotExport, require, suggestion
from leyden.io import checkpoint, files, portable
from leyden.io.release import VERSION
from leyden.io.text import STANDARD_STREAM
from leyden.protocols import Exports

log = logging.getLogger(__name__)
MANIFEST = "export.json"


def run(cli: CLI) -> None:
    """Write one format, or all that the task has. Only an earlier export is ever replaced."""
    saved, wanted = cli.start.saved, cli.config.format
    assert saved is not None
    require(
        cli.config.output is not None and str(cli.config.output) != STANDARD_STREAM,
        "export needs --output, the folder to write to.",
    )
    folder = cli.config.output.expanduser()
    require(folder.is_dir() or not folder.exists(), f"--output {folder} is a file; name a folder.")
    cli.build()
    model = cli.model
    own = list(model.export_formats()) if isinstance(model, Exports) else []
    formats = list(dict.fromkeys([*portable.FORMATS, *own]))
    require(
        wanted is None or wanted in formats,
        f"--format: {wanted!r} is not one of {', '.join(formats)}."
        + suggestion(str(wanted), formats),
    )
    contents = checkpoint.read(saved.path)
    loading.load_weights(model, contents, saved.path)
    # Settings given with the command, such as a beam's width, go into the export.
    config, given = contents[checkpoint.RECORD]["config"], cli.resolved()
    config |= {section: given[section] for section in ("model", "data") if given.get(section)}
    hyper_parameters = contents.get("hyper_parameters", {})
    hyper_parameters |= {k: v for k, v in model.hparams.items() if k in hyper_parameters}
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(files.PARTIAL_SUFFIX, ".export", folder) as staging:
        for name in [wanted] if wanted else formats:
            try:
                if name in own:
                    model.export(Path(staging), name)
                else:
                    portable.FORMATS[name](contents, model, Path(staging))
            except CannotExport as error:
                require(wanted is None, f"--format {name}: {error}")
                log.warning("%s is left out. %s", name, error)
        written = _move_in(Path(staging), folder, whole=wanted is None)
    log.info("Wrote %s to %s.", ", ".join(written), folder)


def _move_in(staging: Path, folder: Path, whole: bool) -> list[str]:
    found = (path for path in staging.rglob("*") if path.is_file())
    written = sorted(path.relative_to(staging).as_posix() for path in found)
    earlier = _earlier_files(folder / MANIFEST)
    for name in (*written, MANIFEST):
        require(
            name in earlier or not (folder / name).exists(),
            f"{folder / name} exists and is not from an export; choose another --output.",
        )
    # The list goes first, so that an export which is cut short can be repeated.
    manifest = {"leyden": VERSION, "files": sorted({*earlier, *written, MANIFEST})}
    files.write_text(folder / MANIFEST, json.dumps(manifest, indent=2) + "\n")
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(folder / name)
    stale = sorted(earlier - {*written, MANIFEST}) if whole else []
    if stale := [name for name in stale if (folder / name).exists()]:
        log.warning("%s still holds an earlier export's %s.", folder, ", ".join(stale))
    return written


def _earlier_files(manifest: Path) -> set[str]:
    try:
        contents = json.loads(manifest.read_bytes())
        return set(map(str, contents["files"])) if "leyden" in contents else set()
    except (OSError, ValueError, TypeError, KeyError):
        return set()
