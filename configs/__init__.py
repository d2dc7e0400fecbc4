"""The packaged recipes."""

if __name__ != "leyden.configs":
    # A second copy under another name would write class paths that no installed Leyden has.
    raise ImportError("import leyden.configs, not configs")
