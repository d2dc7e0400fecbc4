import logging

import pytest

from leyden.io.notes import held_back, tell


def test_notes_that_are_held_back_are_told_only_after_a_failure(caplog):
    caplog.set_level(logging.INFO, "leyden")
    with held_back():
        tell(["listed later"])
    with pytest.raises(OSError), held_back():
        tell(["100% lost otherwise"])
        raise OSError
    tell(["usual"])
    assert caplog.messages == ["100% lost otherwise", "usual"]
