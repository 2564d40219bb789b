from datetime import UTC, datetime

import polars as pl

from sapwood.base.table import Column, Table
from sapwood.rules.tree import Field
from sapwood.stats.alerts import alert_numbers

WHO = Field("who", Column("text", ("-",)))


def numbers(times, column, who=None):
    cells = {"when": pl.Series(times), "who": pl.Series(who or ["a"] * len(times))}
    table = Table(cells, {"when": column, "who": WHO.column}, len(times))
    return alert_numbers(table, who and WHO, Field("when", column)).tolist()


def test_an_alert_is_an_entity_and_a_day_and_no_row_is_left_out():
    seconds = [0, 86_399, 86_400, 5, 6, 7, None, None, -1]
    who = ["a", "a", "a", "b", "-", None, "a", "a", "a"]
    assert numbers(seconds, Column("epoch seconds"), who) == [0, 0, 1, 2, 3, 3, 4, 4, 5]


def test_a_day_ends_at_the_clocks_own_midnight():
    instants = [datetime(2024, 6, 1, hour, tzinfo=UTC) for hour in (20, 21, 22)]
    assert numbers(instants, Column("time", zone="UTC")) == [0, 0, 0]
    assert numbers(instants, Column("time", zone="Europe/Prague")) == [0, 0, 1]
