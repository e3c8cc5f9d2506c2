"""Holding back a run that was claimed ahead of its time, whatever is done to this machine's clock meanwhile."""

import time

from crocodile.worker.messages import Work

SPIN = 0.0003
"""The end of a wait is spent spinning, as a sleep overshoots by about this much."""
_LONGEST_WAIT = 2.0
"""A run is never claimed further ahead than this, so a longer wait means that the clock went back."""


def earliest_start(ready_at: float, work: Work) -> float:
    """On the monotonic clock; 0 for a run that is due."""
    lead = ready_at - work.claimed_at
    return work.claimed_at_steady + lead if 0 < lead < _LONGEST_WAIT else 0.0


def time_left(by_steady_clock: float, by_wall_clock: float) -> float:
    """A small step back is waited out too, so that the job does not find itself early."""
    return by_wall_clock if by_steady_clock < by_wall_clock < _LONGEST_WAIT else by_steady_clock


def wait_until(on_steady_clock: float, on_wall_clock: float) -> None:
    while (wait := time_left(on_steady_clock - time.monotonic(), on_wall_clock - time.time())) > 0:
        if wait > SPIN:
            time.sleep(wait - SPIN)
