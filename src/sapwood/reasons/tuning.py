"""Every chosen number in the search for reasons."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReasonTuning:
    # What the verdicts mean. The docs promise these.
    strong_chance: float = 0.05
    precise_share: float = 0.8
    precise_anomalies: int = 5
    most_matched: float = 0.05  # a rule that more of the normal rows match sets nothing apart
    most_rules: int = 3  # the reason and its alternatives

    # The search that asks a detector.
    trial_donors: int = 8  # normal rows that a row swaps cells with
    screening_donors: int = 2  # the same, in choosing the shortlist
    screened_columns: int = 128  # of each row, the rarest first
    shortlist: int = 8  # columns
    cleared_share: float = 7 / 8  # of the trial donors, whose cells must clear the flag
    vital_share: float = 0.5  # a column that alone undoes this much of the high score is named
    least_gain: float = 0.1  # of the gains so far, for another column to be named

    # Counterfactuals.
    donors: int = 1_000  # normal rows whose values may be proposed
    nearest_for_detector: int = 16  # of those, how many are tried
    nearest_without: int = 6
    most_changes: int = 4  # without a detector

    # A value stands alone between normal ones if the empty stretch around it is wide.
    near_rows: int = 8  # on each side, whose gaps are the usual ones
    wide_stretch: float = 15.0  # times the usual gap
    narrowest_stretch: float = 0.25  # standard deviations, so that one more decimal is no stretch
    settled_chance: float = 0.025  # a row whose single values are so rare is searched no further

    # A hole's merit is the number of normal rows that independence would put in its room to grow.
    widest_side: float = 0.9  # a side that keeps more of the normal rows is not tried, for speed
    side_price: float = 1.5  # a hole with one more side must be this many times as large
    real_hole: float = 3.0  # times the log of the number of sides, which is about what luck gives

    # A category that so few normal rows have needs no further condition.
    rare_rows: int = 3
    rare_share: float = 0.005
    slack: float = 0.25  # a side may take in this share more rows, for a rounder threshold

    # A word, an ending or a network that no normal row has is a reason if either of these holds.
    seldom_new: float = 0.2  # at most this share of the normal rows bring one of their own
    sharing_anomalies: int = 3  # this many anomalies have it, which shortens reasons on URLs
    nearly_always_last: float = 0.8  # a word that ends so many of its cells is named as an ending
    fewest_dates: int = 35  # before a weekday says more than a date does

    # Limits on time and memory.
    sample_rows: int = 8_192  # in which a row is placed; counts are of all the normal rows
    calibration_rows: int = 500
    vocabulary_rows: int = 50_000
    most_cells: int = 4_000_000  # in the test for dependence, and in the columns of common words
    common_words: int = 40  # that may be sides of a box: a usual word in the wrong company
    most_pairs: int = 1_000  # of dependent features, in which holes are sought
    most_groups: int = 40  # of three to five


TUNING = ReasonTuning()
