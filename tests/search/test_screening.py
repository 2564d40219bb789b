from datetime import timedelta

import numpy as np

from sapwood.base.table import Column
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Field
from sapwood.rules.window import Window
from sapwood.search.screening import BinnedRows, screen

ROWS = 5_000
CLOCK, KEY = Field("time", Column("time")), Field("ip", Column("text"))
MINUTE, HOUR = (Window(Statistic.COUNT, None, KEY, CLOCK, timedelta(minutes=m)) for m in (1, 60))
GAP = Window(Statistic.SINCE_PREVIOUS, None, KEY, CLOCK)
FIRST, SECOND = np.random.default_rng(0).integers(1, 101, (2, ROWS))


def chosen(columns, odd, matched=None):
    codes = np.array(list(columns.values()), dtype=np.uint8)
    return screen(BinnedRows(list(columns), codes, odd, np.ones(ROWS)), matched).chosen


def test_each_cause_gets_its_term():
    odd = (FIRST > 95) | (SECOND < 3)
    assert chosen({MINUTE: FIRST, GAP: SECOND}, odd) == [MINUTE, GAP]


def test_a_term_gets_one_span():
    assert chosen({MINUTE: FIRST, HOUR: SECOND}, (FIRST > 98) | (SECOND > 95)) == [HOUR]


def test_a_term_that_repeats_a_column_or_a_rule_is_not_taken():
    odd = FIRST > 95
    assert chosen({MINUTE: FIRST, None: FIRST}, odd) == []
    assert chosen({MINUTE: FIRST}, odd, matched=odd) == []


def test_a_low_count_is_no_sign():
    assert chosen({MINUTE: FIRST}, FIRST < 5) == []
