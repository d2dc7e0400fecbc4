"""`sweep`: run a W&B sweep file here, with no server."""

import argparse
import io
import json
import shlex
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import optuna

from leyden.cli import config_files, report, usage
from leyden.cli.plain_parser import PlainParser
from leyden.errors import Interrupted, LeydenError, UserError, require
from leyden.io import files, streams
from leyden.io.run_folder import RunFolder
from leyden.sweeps import display, environment, fit_flags, ranking, search, storage
from leyden.sweeps.display import say
from leyden.sweeps.folder import SweepFolder, SweepOptions
from leyden.sweeps.study import Study
from leyden.sweeps.sweep_file import Sweep
from leyden.sweeps.workers import Workers

_CHECKED_TRIALS = 8
_CHECKER = """
import json, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
sys.path[:], *arguments = json.load(sys.stdin)
from leyden.cli.sweep import write_first_error
write_first_error(*arguments)
"""


@streams.expendable("stdout")
def run(arguments: list[str]) -> None:
    """Start, resume or join a sweep, and rank its trials."""
    options, rest = _parser().parse_known_args(arguments)
    fit_flags.require_no_stray_password(fit_flags.joined(rest))
    with storage.explained(options.storage):
        _run(options, rest)


def _run(options: argparse.Namespace, rest: list[str]) -> None:
    require(options.workers >= 1, "--workers must be at least 1.")
    require(options.run_cap is None or options.run_cap >= 1, "--run_cap must be at least 1.")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    named = SweepFolder(options.run_dir.expanduser()) if options.run_dir else None
    saved = named.read_options() if named else None
    source = _source(options.config, named if saved else None)
    sweep = Sweep.read(source, options.run_cap)
    start = _start(options, rest, sweep, saved)
    fit_flags.require_no_conflict(
        sweep.space, [*fit_flags.joined(sweep.command.arguments), *start.flags]
    )
    checks = sweep.command.is_leyden and not options.skip_check
    if named and not saved:
        named.require_no_overwrite(source)
    if checks and not saved:
        _check(sweep, source, start.flags)

    folder = named or SweepFolder(RunFolder.create(Path("runs", "sweeps", source.stem)).path)
    study, home = folder.join(sweep, source, start, options.storage)
    group, ranks = folder.path.resolve().name, fit_flags.ranks(start.flags)
    environments = [
        environment.for_worker(sweep, group, worker, options.workers, ranks)
        for worker in range(options.workers)
    ]
    program = sweep.command.started_by(_this_program())
    workers = Workers(sweep, folder, study, home, program, start.flags, environments)
    # Data that has since gone missing would otherwise fail all the trials that are left.
    if checks and saved and (workers.unfinished() or not study.is_complete()):
        _check(sweep, source, start.flags)
    length = (
        f"up to {sweep.limit} trial{'s' * (sweep.limit > 1)}"
        if sweep.limit
        else "trials until Ctrl-C"
    )
    say(f"Sweep folder: {folder.path}\nTo {sweep.metric.goal} {sweep.metric.name}: {length}.")
    try:
        workers.run()
    except LeydenError as error:
        error.args = (
            f"{error} To resume, repeat the command with --run_dir {_quoted(folder.path)}.",
        )
        _close(folder, sweep, study)
        raise
    if not _close(folder, sweep, study) & {"finished", "running"}:
        raise LeydenError(f"No trial finished. Each has an output.log under {folder.path}/trials.")


def _parser() -> argparse.ArgumentParser:
    parser = PlainParser(
        "sweep",
        usage="%(prog)s --config SWEEP [--run_dir DIR] [options] [--section.option VALUE ...]",
        epilog="Any other flag, such as --data.root DIR or --trainer.devices 2, goes to every "
        f"trial's fit. Packaged sweeps: {', '.join(usage.sweeps())}.",
    )
    add = parser.add_argument
    add(
        "-c",
        "--config",
        action="append",
        default=[],
        metavar="SWEEP",
        help="The sweep file. Any later --config is laid over every trial's recipe.",
    )
    add(
        "--run_dir",
        type=Path,
        metavar="DIR",
        help="The sweep's folder; by default runs/sweeps/<name>/<time>. The same folder resumes "
        "the sweep, or joins it from another machine.",
    )
    add("--run_cap", type=int, metavar="N", help="The most trials, in place of the file's run_cap.")
    add("--workers", type=int, default=1, metavar="N", help="Trials at a time here; by default 1.")
    add("--seed", type=int, metavar="N", help="Seeds the search, not the training; by default 0.")
    add(
        "--storage",
        metavar="URL",
        help="An Optuna database, for machines that share no folder. By default the record of "
        "trials is a file in the sweep's folder.",
    )
    add("--skip_check", action="store_true", help="Do not run check before the first trial.")
    return parser


def _source(names: list[str], existing: SweepFolder | None) -> Path:
    if not names:
        if existing is None:
            raise UserError(
                f"Name a sweep file with --config, such as {next(iter(usage.sweeps()))}."
            )
        return existing.sweep_file
    return config_files.find_sweep(names[0])


def _start(
    options: argparse.Namespace, rest: list[str], sweep: Sweep, saved: SweepOptions | None
) -> SweepOptions:
    flags = [*(f"--config={name}" for name in options.config[1:]), *fit_flags.joined(rest)]
    seed = saved.seed if saved and options.seed is None else options.seed or 0
    return SweepOptions(
        fit_flags.resumed(flags, saved.flags) if saved else flags,
        seed,
        storage.redacted(options.storage) if options.storage else None,
        sweep.labels.get("name", "sweep") if options.storage else "sweep",
    )


def _this_program() -> list[str]:
    script = usage.program().endswith("cli.py")
    return [sys.executable, *([sys.argv[0]] if script else ["-m", "leyden"])]


def _check(sweep: Sweep, source: Path, flags: list[str]) -> None:
    """Refuse a sweep of which no trial could start. One bad value only fails its own trials."""
    say("Checking the settings and the data.")
    with TemporaryDirectory() as scratch:
        trials = [
            [
                *sweep.command.filled(sweep.space.nested(point), flags, Path(scratch, str(number))),
                f"--checkpoint.monitor={sweep.metric.name}",  # so that it must be logged
            ]
            for number, point in enumerate(search.samples(sweep, _CHECKED_TRIALS))
        ]
        answer = Path(scratch, "fault")
        if "torch" in sys.modules:
            write_first_error(trials, str(answer))
        else:  # in another process, so that torch, the data and a GPU are not held for the sweep
            subprocess.run(
                [sys.executable, "-c", _CHECKER],
                input=json.dumps([sys.path, trials, str(answer)]).encode(),
                env=environment.inherited(sweep),
                check=False,
            )
        if answer.exists():
            fault = answer.read_text("utf-8").replace("--checkpoint.monitor:", "metric.name:")
            raise UserError(f"{source}: {fault}")


def write_first_error(trials: list[list[str]], answer: str) -> None:
    """Run `check` on each trial's arguments. If it refuses them all, write the first reason."""
    from leyden.cli import check, commands
    from leyden.cli.request import Request

    faults = []
    for arguments in trials:
        try:
            with (
                redirect_stdout(io.StringIO()),
                commands.parsed(Request.read("check", arguments)) as cli,
            ):
                check.run(cli, timed=False)
            return
        except UserError as error:
            if "is never logged" in str(error):
                faults = [str(error)]
                break
            faults.append(str(error))
        except Interrupted:
            raise
        except Exception:  # the trial will meet it too, and its log will have the traceback
            return
    files.write_text(Path(answer), faults[0])


def _close(folder: SweepFolder, sweep: Sweep, study: Study) -> set[str]:
    """Print the ranking and what to type next, write the report, and return the statuses."""
    rows = ranking.write(folder, sweep, study)
    display.table(sweep, rows)
    statuses = {row["status"] for row in rows}
    if "running" in statuses:
        display.result("The trials marked as running were cut off, or are with other workers.")
    if "finished" in statuses:
        best = folder.trial(rows[0]["number"])
        display.result(f"Trial {rows[0]['number']} is the best. Next:")
        if best.best.exists():
            tested = any(
                role.startswith("test") for role in best.read_summary().get("checksums", ())
            )
            for command in ("test", "predict") if tested else ("predict",):
                display.result(f"  {usage.program()} {command} --ckpt_path {_quoted(best.best)}")
        display.result(f"  {usage.program()} fit --config {_quoted(folder.best)}")
    try:
        report.run([str(folder.path)])
    except LeydenError as error:  # the ranking stands without it
        say(f"Warning: no report was written. {error}")
    if rows and rows[0].get("verdict") == "failed":
        display.result(f"\nVerdict: failed, for the best trial. {rows[0].get('reason', '')}")
    return statuses


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))
