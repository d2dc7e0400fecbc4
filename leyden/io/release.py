"""The versions that a checkpoint or a run folder records."""

VERSION = "0.2.0"
FORMAT_VERSION = 2
