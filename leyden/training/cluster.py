"""What torchrun or SLURM has started, which must be what the trainer is told."""

import os
from typing import NamedTuple

from pytorch_lightning.plugins.environments import SLURMEnvironment, TorchElasticEnvironment

from leyden.errors import require


class Started(NamedTuple):
    """The processes of a job that Leyden did not launch itself."""

    launcher: str
    processes: int
    nodes: int

    @classmethod
    def detect(cls) -> "Started | None":
        if TorchElasticEnvironment.detect():
            processes = int(os.environ["WORLD_SIZE"])
            return cls("torchrun", processes, processes // int(os.environ["LOCAL_WORLD_SIZE"]))
        if not SLURMEnvironment.detect():
            return None
        if "SLURM_STEP_ID" not in os.environ:  # a batch script's own line, without srun
            return cls("SLURM", 1, 1)
        return cls("SLURM", int(os.environ["SLURM_NTASKS"]), int(os.environ.get("SLURM_NNODES", 1)))

    def require_matches(self, devices: int, nodes: int) -> None:
        """Lightning would train on, with too few processes or with each believing itself alone."""
        remedy = (
            "Use srun, with --ntasks-per-node equal to --trainer.devices."
            if self.launcher == "SLURM"
            else "Make --nproc-per-node equal --trainer.devices."
        )
        require(
            devices * nodes == self.processes,
            f"{self.launcher} started {self.processes} process(es), but --trainer.devices times "
            f"--trainer.num_nodes is {devices * nodes}. {remedy}",
        )
