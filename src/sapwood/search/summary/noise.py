"""Labels that are partly chance. Within the true rule, more conditions would only pick out luck."""

import math
from collections.abc import Sequence

import numpy as np

from sapwood.base.options import Options
from sapwood.expr.rule import PlainRule
from sapwood.search.population import Sample, score_on
from sapwood.search.summary.cover import Cover
from sapwood.search.summary.grid import Binned, make_grid
from sapwood.search.summary.teacher import Teacher
from sapwood.search.summary.thresholds import to_rules

FEWEST = 30  # anomalies; with fewer, the teacher's own score is mostly luck
GOOD_FIT = 0.8  # an F score; above it, luck has little left to add
PRECISE_PRICE = 2.0  # anomalies
DOUBT = 2.0  # this is a second try at the same labels, so it must beat luck by more
LUCKY_GAIN = 0.4  # what luck wins a condition, in square roots of the number of anomalies


def plainer_rules(
    rules: Sequence[PlainRule],
    sample: Sample,
    features: Sequence[Binned],
    options: Options,
    random: np.random.Generator,
) -> list[PlainRule]:
    """Rules with few conditions if even the teacher cannot better them, or else the given rules."""
    if sample.flags.sum() < FEWEST or not 0 < score_on(rules, sample, options["beta"]) < GOOD_FIT:
        return list(rules)
    grid = make_grid(features, sample)
    dear = Cover(
        grid, options, random, doubt=DOUBT, least_price=LUCKY_GAIN * math.sqrt(sample.anomalies)
    )
    # A small kind of anomaly cannot pay that price, and is no luck if its rule is precise.
    cover = Cover(grid, options, random, least_price=PRECISE_PRICE)
    picks = cover.with_precise_rules(dear.pruned(dear.build()))
    if cover.score(picks) < Teacher(sample, features, random).held_out_score(options["beta"]):
        return list(rules)
    return to_rules(picks, features, cover, np.ones_like(sample.flags))
