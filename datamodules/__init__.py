"""Reading, encoding and batching, for each kind of data."""

if __name__ != "leyden.datamodules":
    # A second copy under another name would write class paths that no installed Leyden has.
    raise ImportError("import leyden.datamodules, not datamodules")
