"""Commands on several runs: `fit --seeds`, and `test --run_dir` on a folder of runs."""

import logging
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from leyden import ranks
from leyden.cli import calling, display, failures, fit, log_lines, report, usage
from leyden.cli.request import Request
from leyden.config import trust
from leyden.errors import Interrupted, LeydenError, UserError, require
from leyden.io import ownership
from leyden.io.experiment_folder import ExperimentFolder
from leyden.io.run_folder import RunFolder
from leyden.ranks import launchers
from leyden.reports import discovery, paper_table, score_table
from leyden.reports.results import Results
from leyden.reports.runs import is_run

log = logging.getLogger(__name__)
_MOST_SEEDS = 1000


def is_asked_for(request: Request) -> bool:
    """Whether a command is about several runs."""
    if request.only_prints or request.command not in ("fit", "test"):
        return False
    folder = request.path("run_dir")
    if request.command == "fit":
        return request.get("seeds") is not None or bool(
            folder and ExperimentFolder(folder).exists()
        )
    is_one = not folder or is_run(folder) or RunFolder(folder).best.exists()
    return not (is_one or request.path("ckpt_path"))


def run(request: Request) -> None:
    """Do the command for each run in turn, and then sum the runs up."""
    with log_lines.shown(logging.INFO if ranks.is_first_process() else logging.ERROR):
        (_fit if request.command == "fit" else _test)(request)


def _fit(request: Request) -> None:
    experiment, seeds = _planned(request)
    new = set(seeds).difference(experiment.seeds())
    experiment.add(seeds)
    failed: list[str] = []
    try:
        for number, seed in enumerate(seeds, 1):
            log.info("Seed %d, %d of %d.", seed, number, len(seeds))
            with _going_on(f"seed {seed}", failed, unless=UserError):
                _fit_seed(request, experiment, seed)
    except UserError:
        experiment.withdraw(new)
        raise
    if ranks.is_first_process():
        if not any(is_run(experiment.run(seed).path) for seed in experiment.seeds()):
            experiment.withdraw(new)  # a trial with `fast_dev_run` leaves nothing behind
        else:
            _sum_up(experiment.path, "val")
            folder = shlex.quote(str(experiment.path))
            display.say("", "Next:", f"  {usage.program()} test --run_dir {folder}")
    if failed:
        raise LeydenError(f"{len(failed)} of {len(seeds)} runs failed. {failed[0]}")


def _planned(request: Request) -> tuple[ExperimentFolder, list[int]]:
    """Return the experiment's folder, and the seeds that are to run."""
    require(
        not request.path("ckpt_path"),
        "--ckpt_path resumes one run, so it takes no --seeds. --init_from fine-tunes with each.",
    )
    require(
        not any(flag.partition("=")[0] == "--seed_everything" for flag in request.flags),
        "Each run of an experiment has its own seed. Give --seeds, and no --seed_everything.",
    )
    given, path = request.get("seeds"), request.path("run_dir")
    seeds = None if given is None else _seeds(given)
    if path is None:
        require(not _is_launched(), "Under torchrun or srun, --seeds needs a --run_dir.")
        parent = fit.parent_of_runs(request.get("trainer.default_root_dir"), request.recipe or "")
        path = RunFolder.create(parent).path
    ownership.require_folder(path, "--run_dir")
    require(
        not (is_run(path) or RunFolder(path).last.exists()),
        f"{path} holds a single run. For --seeds, choose another --run_dir.",
    )
    experiment = ExperimentFolder(path)
    seeds = seeds or experiment.seeds()
    require(seeds, f"{path} is an experiment with no runs left in it. Give --seeds.")
    return experiment, seeds


def _seeds(given: object) -> list[int]:
    """Read `1,2,3`, `1-3` or a list."""
    seeds: list[int] = []
    words = re.split(r"[\s,;]+", re.sub(r"\s*-\s*", "-", str(given).strip("[](), ")))
    for word in words:
        found = re.fullmatch(r"(\d{1,10})(?:-(\d{1,10}))?", word, re.ASCII)
        first, last = (int(found[1]), int(found[2] or found[1])) if found else (1, 0)
        require(
            first <= last < 2**32,
            f"--seeds cannot be {str(given)[:80]!r}; give whole numbers from 0 to {2**32 - 1}, as "
            "in 1,2,3 or 1-5.",
        )
        require(len(seeds) + last - first < _MOST_SEEDS, f"--seeds takes at most {_MOST_SEEDS}.")
        seeds += range(first, last + 1)
    for seed in seeds:
        require(seeds.count(seed) == 1, f"--seeds has {seed} twice, which would be the same run.")
    return seeds


def _fit_seed(request: Request, experiment: ExperimentFolder, seed: int) -> None:
    """A command with no config starts a new seed with the settings of one that has started."""
    folder = experiment.run(seed)
    own = request.given(seeds="null", seed_everything=seed, run_dir=folder.path)
    configs = (experiment.run(each).config for each in experiment.seeds())
    config = next(filter(Path.is_file, configs), None)
    states_a_model = request.configs or any(map(request.get, ("model", "init_from")))
    if states_a_model or folder.last.exists() or config is None:
        calling.call(own)
        return
    # The folder may be a stranger's, so it gets no more trust than a checkpoint.
    with trust.imports_limited(request.allowed_imports(), config, "--allow_import {}"):
        restated = Request.read("fit", [f"--config={config}", *own.arguments])
        calling.call(replace(restated, allowed=request.allowed_imports()))


def _test(request: Request) -> None:
    path, output = request.path("run_dir"), request.path("output")
    assert path is not None
    folders = list(discovery.paths_in([path]).values())
    if len(folders) == 1:
        calling.call(request.given(run_dir=folders[0]))
        return
    if output:
        require(
            score_table.is_named(output),
            "For several runs, --output must end in .csv, .tsv, .tex, .md or .json.",
        )
        report.require_free_for_table(output)
    failed: list[str] = []
    for folder in folders:
        if ranks.is_first_process():
            display.say("", f"{folder}:")
        with _going_on(str(folder), failed, unless=Interrupted):
            calling.call(request.given(run_dir=folder, output="null"))
    if ranks.is_first_process() and len(failed) < len(folders):
        _sum_up(path, "test")
        if output:
            report.write_scores(output, discovery.runs_in([path]))
    if failed:
        raise UserError(f"{len(failed)} of {len(folders)} runs were not tested. {failed[0]}")


@contextmanager
def _going_on(name: str, failed: list[str], unless: type[LeydenError]) -> Iterator[None]:
    """One run that diverges must not keep the others from ever running."""
    try:
        with failures.as_messages():
            yield
    except LeydenError as error:
        if isinstance(error, Interrupted | unless) or _is_launched():  # ranks may now be apart
            raise
        log.warning("%s failed: %s", name, error)
        failed.append(f"{name}: {error}")


def _sum_up(path: Path, split: str) -> None:
    runs = discovery.runs_in([path])
    page = report.write_comparison(path, runs) if ExperimentFolder(path).exists() else None
    results = Results(runs if split == "test" else [replace(x, tested=None) for x in runs])
    display.say("", "Mean ± sample standard deviation over seeds:", "")
    display.table(_by_metric(results))
    if page:
        display.say("", f"Report: {page}")


def _by_metric(results: Results) -> Sequence[dict[str, str]]:
    return [
        {"metric": metric, **{row.label: paper_table.shown(row, metric) for row in results.rows}}
        for metric in results.metrics
    ]


def _is_launched() -> bool:
    return bool((job := launchers.started()) and job.processes > 1)
