"""`export`: write a model for use elsewhere."""

import logging

from leyden.cli.parser import CLI
from leyden.config import loading
from leyden.errors import CannotExport, require, suggestion
from leyden.io import checkpoint, ownership, portable
from leyden.io.export_folder import MANIFEST, ExportFolder
from leyden.io.text import STANDARD_STREAM
from leyden.protocols import Exports

log = logging.getLogger(__name__)


def run(cli: CLI) -> None:
    """Write one format, or all that the task has. Only an earlier export is ever replaced."""
    saved, wanted = cli.start.saved, cli.config.format
    assert saved is not None
    require(
        cli.config.output is not None and str(cli.config.output) != STANDARD_STREAM,
        "export needs --output, the folder to write to.",
    )
    folder = ExportFolder(cli.config.output.expanduser())
    ownership.require_folder(folder.path, "--output")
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
    if private := portable.anonymise(contents, cli.path_settings):
        log.info("An export holds no paths, so these are left out: %s.", ", ".join(private))
    with folder.staging() as staged:
        for name in [wanted] if wanted else formats:
            try:
                if name in own:
                    model.export(staged, name)
                else:
                    portable.FORMATS[name](contents, model, staged)
            except CannotExport as error:
                require(wanted is None, f"--format {name}: {error}")
                log.warning("%s is left out. %s", name, error)
        written = folder.move_in(staged)
    log.info("Wrote %s to %s.", ", ".join(written), folder.path)
    if wanted is None and (stale := sorted(folder.listed().keys() - {*written, MANIFEST})):
        log.warning("%s still holds an earlier export's %s.", folder.path, ", ".join(stale))
