"""A package per task: its LightningModule beside plain-torch networks, search and metrics."""

if __name__ != "leyden.models":
    # A second copy under another name would write class paths that no installed Leyden has.
    raise ImportError("import leyden.models, not models")
