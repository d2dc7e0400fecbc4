import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden import UserError
from leyden.datamodules.base import DataModule
from leyden.datamodules.holding_out import groups_of


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=2, max_size=25))
def test_no_held_out_example_shares_a_key_with_one_that_stays(pairs):
    groups = groups_of(*zip(*pairs, strict=True))
    if len(set(groups)) == 1:
        with pytest.raises(UserError, match="repeat one another"):
            DataModule().held_out(len(pairs), groups)
        return
    held = set(DataModule(val_fraction=0.3).held_out(len(pairs), groups))
    assert 0 < len(held) < len(pairs)
    for side in range(2):
        kept = {pair[side] for n, pair in enumerate(pairs) if n not in held}
        assert not kept & {pairs[n][side] for n in held}


def test_without_repeats_or_without_grouping_the_split_is_that_of_single_examples():
    plain = DataModule().held_out(200).tolist()
    assert DataModule().held_out(200, np.arange(200)).tolist() == plain
    assert DataModule(group_held_out=False).held_out(200, np.arange(200) // 2).tolist() == plain
    assert len(DataModule().held_out(200, np.arange(200) // 2)) == len(plain) == 10
