"""Every chosen number in the search for reasons. `benchmarks/reasons_ablation.py` varies them."""

from dataclasses import dataclass
from typing import NamedTuple


class Effort(NamedTuple):
    """How hard to look for a counterfactual."""

    steps: int  # each makes the one change that helps most
    columns: int  # tried at each step
    reset: tuple[int, ...]  # failing that, how many columns to set to their usual values at once
    copied: tuple[int, ...]  # and then how many to take from the most similar normal row


_THOROUGH = Effort(steps=10, columns=8, reset=(), copied=(4, 8, 16, 32))
_QUICK = Effort(steps=1, columns=2, reset=(2, 3, 6, 12), copied=(2, 3, 6, 12, 24, 48))


@dataclass(frozen=True)
class ReasonTuning:
    # What the verdicts mean. The docs promise these.
    strong_chance: float = 0.05
    precise_share: float = 0.8
    precise_anomalies: int = 5
    most_matched: float = 0.05  # a rule that more of the normal rows match sets nothing apart
    most_rules: int = 3  # the reason and its alternatives

    # A value stands alone between normal ones if the empty stretch around it is wide.
    near_rows: int = 8  # on each side, whose gaps are the usual ones
    wide_stretch: float = 15.0  # times the usual gap
    narrowest_stretch: float = 0.25  # in standard deviations

    # A hole's merit is the number of normal rows that independence would put in its room to grow.
    widest_side: float = 0.9  # a side that keeps more of the normal rows is not tried, for speed
    side_price: float = 1.5  # a hole with one more side must be this many times as large
    real_hole: float = 3.0  # times the log of the number of sides, which is about what luck gives
    rare_margin: float = 0.005  # a margin that so few normal rows have comes before any hole

    # A category that so few normal rows have needs no further condition.
    rare_rows: int = 3
    rare_share: float = 0.005

    # A word, an ending or a network that no normal row has is a reason if either of these holds.
    seldom_new: float = 0.2  # at most this share of the normal rows bring one of their own
    sharing_anomalies: int = 3  # this many anomalies have it
    nearly_always_last: float = 0.8  # a word that ends so many of its cells is named as an ending
    fewest_dates: int = 35  # before a weekday says more than a date does

    # Limits on time and memory.
    sample_rows: int = 8_192  # in which a row is placed; counts are of all the normal rows
    calibration_rows: int = 500
    vocabulary_rows: int = 50_000
    donors: int = 2_000  # normal rows whose values a counterfactual may name
    most_cells: int = 4_000_000  # in the test for dependence, and in the columns of common words
    common_words: int = 40  # that may be sides of a box
    most_pairs: int = 1_000  # of dependent features, in which holes are sought
    most_groups: int = 40  # of three to five
    every_pair_up_to: int = 64  # features
    sapling_rows: int = 8  # with so few of the sample left, a sapling goes on among all the rows
    probed_columns: int = 128  # of each row, that a detector is asked about
    neighbours: int = 3  # similar normal rows whose values are tried
    with_detector: Effort = _THOROUGH
    without_detector: Effort = _QUICK


TUNING = ReasonTuning()
