"""The only code that touches private parts of Lightning or torch.

`tests/leyden/training/internals/` holds that boundary and pins each use. Run it first when
raising either library's version.
"""
