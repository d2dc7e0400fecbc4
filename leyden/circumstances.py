"""The settings that say where and how a run is carried out and watched, and not what it is."""

CIRCUMSTANCES = (
    "trainer.accelerator",
    "trainer.compile",
    "trainer.devices",
    "trainer.num_nodes",
    "trainer.strategy",
    "trainer.enable_progress_bar",
    "data.num_workers",
    "data.pin_memory",
    "wandb.mode",
    "wandb.timeout",
    "wandb.log_model",
    "wandb.log_exhibits",
)
