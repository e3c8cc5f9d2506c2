import pytest

from crocodile.worker.messages import Work
from crocodile.worker.waiting import earliest_start, time_left


@pytest.mark.parametrize(("ready_at", "start"), [(1000.5, 50.5), (1000, 0), (400, 0), (4600, 0)])
def test_only_a_run_that_was_claimed_ahead_is_held_back(ready_at, start):
    assert (
        earliest_start(ready_at, Work([], [], 1, claimed_at=1000, claimed_at_steady=50, skew=0, daemon=False)) == start
    )


@pytest.mark.parametrize(("clock_set_by", "left"), [(0, 0.5), (3600, 0.5), (0.25, 0.5), (-1, 1.5), (-3600, 0.5)])
def test_setting_the_clock_never_shortens_the_wait_nor_makes_it_long(clock_set_by, left):
    assert time_left(0.5, 0.5 - clock_set_by) == left
