"""The families of features, and what a condition on each costs.

Of two rules that do about as well the plainer wins: a column, the end of a path, a word, a phrase,
and then anything derived.
"""

import math
from typing import NamedTuple

from sapwood.features.feature import Feature, Numbering


class Family(NamedTuple):
    price: float = 1.0  # in conditions on a plain column
    further: float = 0.0  # each further item of a list, as a share of that
    least_share: float = 0.0  # of all the anomalies, which it costs in any case
    columns: int = 1  # that it reads
    forms: float = 1.0  # how many such features each choice of columns, in order, gives
    has_upper_bounds: bool = True

    def length_among(self, features: int) -> float:
        """Give the logarithm of the number of features that could have stood in its place."""
        return self.columns * math.log(features) + math.log(self.forms)


COLUMN = Family()
ENDING = Family(1.2, further=0.9)  # and a network
WORD = Family(1.3, further=0.4)  # more words are cheap, so a rare attack gets one beside a common
BEGINNING = Family(1.35, further=0.9)
PHRASE = Family(1.6, further=0.4)
ORDER_OF_CODES = Family(2.0)
PAIR = Family(3.0, columns=2, forms=1.5)  # a difference, a product or a ratio
EARLIER_ROWS = Family(3.0)
COUNT = Family(3.0, has_upper_bounds=False)  # a count is also low where history is short
DISTINCT_COUNT = COUNT._replace(price=3.5)
FILTER = 0.25  # for each of its conditions
SHAPE = Family(3.0, least_share=0.02)
TIED = Family(1.0, least_share=0.01)

_PATTERNS = {"contains": WORD, "starts with": BEGINNING, "ends with": ENDING, "in network": ENDING}


def family_of(feature: Feature) -> Family:
    """Look a feature up. A tied one keeps its family's prices, but never costs less than `TIED`."""
    family = _untied_family(feature)
    return family._replace(least_share=TIED.least_share) if feature.tied_to else family


def _untied_family(feature: Feature) -> Family:
    if window := feature.window:
        counting = DISTINCT_COUNT if window.of else COUNT
        family = counting if window.statistic.is_count else EARLIER_ROWS
        return family._replace(price=family.price + FILTER * len(window.where))
    if feature.is_pair:
        return PAIR
    if feature.is_shape:
        return SHAPE
    if feature.numbering == Numbering.CODE:
        return ORDER_OF_CODES
    return PHRASE if feature.phrases else _PATTERNS.get(feature.op, COLUMN)
