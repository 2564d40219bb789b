"""The numbers that decide which rules the summary finds.

They are the same for every table, and `families.py` has the prices of conditions.
`benchmarks.ablation` shows what each mechanism gains. A number that only bounds the work, such as
the size of a sample, stays beside the code that it bounds.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Tuning:
    """Prices are in anomalies, and evidence is in nats."""

    # What a condition must gain: this many anomalies, or this share of them if that is more.
    price: float = 0.25
    price_share: float = 0.0015
    # Each further value in a list of categories.
    value_price: float = 0.5
    # Of the amounts that have this contrast and correlate this much, all but the one with the most
    # contrast cost so many conditions more. Otherwise chance would choose among them. With fewer
    # anomalies than `twin_anomalies` it is less, since there one is much of the whole.
    telling_contrast: float = 0.5
    twin_correlation: float = 0.6
    twin_price: float = 3.0
    twin_anomalies: int = 60
    # Rows are never worth matching unless anomalies are this much commoner among them.
    least_lift: float = 1.25

    # Items that may be expected to enter a list by luck.
    chance_items: float = 0.5
    # The share of its description length that a bound pays, if its column sets the anomalies apart
    # by itself and synthetic rows have already voted luck down.
    relevant_length: float = 0.6
    # The evidence that a rule must have to spare, where there are too few anomalies to hold out.
    significant: float = 3.0
    # The standard errors of its rule's anomalies that a condition is expected to win by luck.
    optimism: float = 0.6

    # Drafts for a new rule, and for finding a rule again. The best few may swap conditions.
    saplings: int = 20
    refit_saplings: int = 4
    finalists: int = 3
    # The share of all costs that a draft pays at first.
    ease: float = 0.2
    # A list is also tried with only those items that have at most so many normal rows an anomaly.
    impurity: float = 0.03
    # Rounds of finding each rule again, given the others.
    refits: int = 2
    # What a false alarm costs in the first rules, which keeps unlike causes apart.
    first_cost: float = 1.5

    # A two-column term must beat one column by this many standard errors of the anomalies, and
    # then better the whole set by this many conditions' price.
    pair_luck: float = 0.25
    pair_margin: float = 2.0

    # The anomalies that get synthetic rows: fewer teach nothing, and more fix the boundary alone.
    synthetic_anomalies: tuple[int, int] = (10, 500)
    # Synthetic rows in all, and at most around one real row, which keeps this share of its weight.
    synthetic_rows: int = 10_000
    synthetic_each: int = 40
    real_weight: float = 0.25
    # A synthetic row is about as far from its real one as one of this many neighbours is.
    neighbours: int = 30
    # The trees that label them, and how far normal rows are moved, in standard deviations, to see
    # which of them lie near the anomalies.
    trees: int = 40
    blur: float = 0.3
    # The rules that are shown get so many times those rows and trees, so that the seed has less say
    # in them. A fold's rules are only counted.
    final_effort: int = 3

    # Without a condition that splits it, a slice must have under this share of the evidence.
    slice_share: float = 0.9
    # A list names what it matches, and not what it excludes, if that takes at most so many more.
    positive_extra: int = 2
    # A threshold goes amid those that gain within this much of the best: about one nat.
    slack: float = 1.5
    # A word is not offered bare if it has the same punctuation beside it in this share of its rows.
    absorbed: float = 0.9
    # An alternative has at least this share of its rule's anomalies, and of its precision.
    alternative_share: float = 0.75


TUNING = Tuning()
