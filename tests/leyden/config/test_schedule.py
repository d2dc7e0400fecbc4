import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden import UserError
from leyden.config.schedule import Position, RateSchedule, Schedule


def test_points_worked_by_hand():
    schedule = Schedule("0:1,100000:0.1,300000:0")
    values = [schedule.at(step) for step in (0, 50_000, 100_000, 200_000, 300_000, 10**7)]
    assert values == pytest.approx([1, 0.55, 0.1, 0.05, 0, 0])
    assert Schedule(0.3).at(9) == Schedule("3e-1").at(0) == 0.3


@given(st.dictionaries(st.integers(0, 99), st.floats(-9, 9), min_size=1), st.integers(0, 120))
def test_points_match_numpy(points, step):
    steps, values = zip(*sorted(points.items()), strict=True)
    schedule = Schedule(",".join(f"{s}:{v}" for s, v in zip(steps, values, strict=True)))
    assert schedule.at(step) == pytest.approx(np.interp(step, steps, values), abs=1e-9)


def test_shares_stretch_with_the_run():
    schedule = Schedule("0:1,50%:0")
    assert (schedule.at(25, 100), schedule.at(25, 200)) == (0.5, 0.75)
    with pytest.raises(UserError, match="max_steps"):
        schedule.at(25, None)


@pytest.mark.parametrize("spec", ["", "x", "0:1,", "5:1,5:2", "9:1,3:0", "-1:0", "0:nan", "0.5:1"])
def test_bad_schedules_name_their_option(spec):
    with pytest.raises(UserError, match="--weight"):
        Schedule(spec, "--weight")


@pytest.mark.parametrize(
    ("decay", "expected"),
    [
        ("linear", [0.5, 1, 1, 0.75, 0.5, 0.25]),
        ("cosine", [0.5, 1, 1, 0.853553, 0.5, 0.146447]),
        ("inverse_sqrt", [0.5, 1, (2 / 3) ** 0.5, (2 / 4) ** 0.5, (2 / 5) ** 0.5, (2 / 6) ** 0.5]),
        ("none", [0.5, 1, 1, 1, 1, 1]),
    ],
)
def test_learning_rates_worked_by_hand(decay, expected):
    rate = RateSchedule(Position.parse(2, "warmup"), decay)
    assert [rate.at(step, 6) for step in range(6)] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("decay", "expected"),
    [
        ("linear", [0.5, 1, 1, 1, 2 / 3, 1 / 3]),
        ("inverse_sqrt", [0.5, 1, 1, (3 / 4) ** 0.5, (3 / 5) ** 0.5, (3 / 6) ** 0.5]),
    ],
)
def test_a_rate_can_be_held_at_its_peak_before_it_decays(decay, expected):
    rate = RateSchedule(Position.parse(2, "warmup"), decay, Position.parse("50%", "held"))
    assert [rate.at(step, 6) for step in range(6)] == pytest.approx(expected)
