"""The records that the search's kernels take.

Each is declared as a named tuple. An array of them has the dtype that `record_type` gives, whose
fields a kernel reads as `record.name`, and NumPy as `records["name"]`.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from sapwood.base.arrays import Bits, Bytes, Floats, Ints

Record: TypeAlias = Any
Records: TypeAlias = NDArray[Any]

UNUSED = -1  # the feature of a slot that holds no condition
RANGE, ANY_OF, NONE_OF = range(3)  # the forms of a condition
EPSILON = 1e-9  # gains that differ by less are equal


def record_type(fields: type) -> np.dtype[Any]:
    """The dtype with the fields of a named tuple."""
    return np.dtype(list(fields.__annotations__.items()), align=True)


class GridCondition(NamedTuple):
    """A range of a feature's codes, or the rows with any or with none of some items."""

    feature: int = UNUSED
    form: int = RANGE
    low: int = 0  # the codes from 0 to 0 are "is missing"
    high: int = 0
    items: int = 0  # how many are named; none of no items is "is present"


class Totals(NamedTuple):
    """What some rows count for. The first four are evidence, and the last two make the F score."""

    anomalies: float  # in the sample
    units: float  # independent units among those anomalies
    normal: float  # normal rows, weighted as if they were sampled at the anomalies' rate
    sampled_normal: float
    hits: float  # the anomalies of the whole table that the rows stand for
    alarms: float  # and its normal rows


class ItemSums(NamedTuple):
    """What the rows with one value or one item gain, and the evidence that they hold."""

    gain: float
    anomalies: float
    units: float
    normal: float


class Pricing(NamedTuple):
    """What a condition on one feature costs. The fields from `column` on are for lists."""

    width: float  # the columns that it reads; infinite if it may not be used
    price: float
    tests_presence: bool  # whether "is missing" and "is present" are on offer
    has_upper_bounds: bool
    column: int  # the same for all the lists that test one column
    is_exclusive: bool  # whether no other list on that column may stand beside it
    item_price: float  # of each item after the first
    item_length: float  # the evidence that an item needs
    dependence: float  # how alike the rows of one unit are
    rate: float  # of anomalies among the open rows


class ListShape(NamedTuple):
    """Where one feature's values and items are among the nodes of `Lists`."""

    first_value: int
    values: int
    first_item: int
    items: int
    overlaps: bool  # whether a value can hold several items
    negatable: bool


CONDITION, TOTALS, ITEM_SUMS = map(record_type, (GridCondition, Totals, ItemSums))
PRICING, LIST_SHAPE = map(record_type, (Pricing, ListShape))


class Numbers(NamedTuple):
    """Features whose values are cut into bins. Code 0 is a missing value."""

    by_feature: Bytes
    by_row: Bytes
    last: Ints  # each feature's greatest code


class Lists(NamedTuple):
    """Features whose values hold items: a category holds itself, and a text its words.

    Values and items are the nodes of a graph. `links[starts[node] : starts[node + 1]]` are the
    items that a value holds, or the values that hold an item.
    """

    values: Ints  # [feature, row]; 0 is a missing value
    filled: Bits  # [feature, word]: the rows that have another
    shapes: Records  # of `ListShape`
    starts: Ints
    links: Ints


class Goal(NamedTuple):
    """What matching each row gains the next rule, and what each condition costs it."""

    weights: Floats  # negative for a normal row
    false_alarm: float  # its cost, in anomalies
    counts: Records  # each row's `Totals`
    pricing: Records  # for the numbers, and then for the lists
    open_rows: Bits  # those that no other rule matches
    impurity: float  # as in `Tuning`
