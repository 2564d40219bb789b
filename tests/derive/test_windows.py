from datetime import datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from naive_windows import naive_window

from sapwood.base.errors import InputError
from sapwood.base.table import Column, Table, kind_of
from sapwood.derive.windows import with_windows
from sapwood.rules.condition import Condition, fields_read, on_window
from sapwood.rules.statistics import Statistic
from sapwood.rules.tree import Field
from sapwood.rules.window import Season, Window

KEY, PORT = Field("key", Column("text", ("-",))), Field("port", Column("number", (0,)))
AMOUNT, SECONDS = Field("amount", Column("number", (-999,))), Field("when", Column("number"))
SPANS = [timedelta(milliseconds=100), timedelta(hours=1), timedelta(days=1), timedelta(days=30)]
MINUTE = timedelta(minutes=1)
FILTERS = [
    (),
    (Condition("amount", "<=", 5, missing=[[-999]]), Condition("port", "not in", [3, 4])),
    (Condition("port", ">", 99),),
]
CLOCKS = {
    "time": (Column("time"), lambda us: us.cast(pl.Datetime("us"))),
    "zoned": (
        Column("time", zone="Europe/Prague"),
        lambda us: us.cast(pl.Datetime("us", "UTC")),
    ),
    "date": (Column("time"), lambda us: us.cast(pl.Datetime("us")).dt.date()),
    "unix": (Column("epoch seconds"), lambda us: us / 1e6),
    "unix milliseconds": (Column("epoch milliseconds"), lambda us: us // 1000),
    "unix microseconds": (Column("epoch microseconds"), lambda us: us),
    "unix nanoseconds": (Column("epoch nanoseconds"), lambda us: us * 1000),
    "seconds": (Column("number"), lambda us: (us - us.median()) / 1e6),
}


def table_of(frame):
    frame = pl.DataFrame(frame)
    cells = {name: frame[name].alias("") for name in frame.columns}
    return Table(cells, {name: Column(kind_of(cells[name].dtype)) for name in cells}, frame.height)


def awkward_rows(seed, as_clock, rows=220):
    """Unsorted, with ties, gaps, codes and rows a span apart, over a change of the clocks."""
    random = np.random.default_rng(seed)
    steps = random.choice([0, 10**5, 1800 * 10**6, 3600 * 10**6, 86_400 * 10**6], rows)
    times = pl.Series(random.permutation(1_710_000_000 * 10**6 + np.cumsum(steps)))
    amounts = [0.1, 0.2, 0.0, -3.5, 1e16, -1e11, np.inf, -999, *random.normal(5, 3, 30)]
    frame = pl.DataFrame(
        {
            "when": as_clock(times),
            "key": random.choice(["a", "A", "b", "-", "c"], rows, p=[0.6, 0.2, 0.1, 0.08, 0.02]),
            "port": random.integers(0, 9, rows),
            "amount": random.choice(amounts, rows),
        }
    )
    return frame.select(
        pl.when(pl.Series(random.random(rows) > 0.05)).then(name).alias(name)
        for name in frame.columns
    )


def every_window(clock):
    seasons = [None] if clock.column.kind == "number" else [None, *Season]
    for per in (KEY, None):
        for statistic in Statistic:
            of = (AMOUNT if statistic.takes_number else PORT) if statistic.takes_column else None
            for span in SPANS if statistic.takes_span else [None]:
                for season in seasons if statistic.is_about_usual else [None]:
                    yield Window(statistic, of, per, clock, span, season)
                for where in FILTERS if statistic.is_count else []:
                    yield Window(statistic, of, per, clock, span, fixed=True, where=where)
                    if where:
                        yield Window(statistic, of, per, clock, span, where=where)


def values_of(frame, window):
    return with_windows(table_of(frame), [window]).cells[window.name].to_list()


@pytest.mark.parametrize(("seed", "clock"), list(enumerate(CLOCKS)))
def test_every_term_equals_its_slow_twin(seed, clock):
    column, as_clock = CLOCKS[clock]
    frame = awkward_rows(seed, as_clock)
    windows, rows = list(every_window(Field("when", column))), frame.to_dicts()
    table = with_windows(table_of(frame), windows)
    for window in windows:
        assert table.cells[window.name].to_list() == naive_window(window, rows), window.name
        assert kind_of(table.cells[window.name].dtype) == table.columns[window.name].kind


def test_a_day_with_the_days_before_it_equals_one_batch():
    frame = awkward_rows(9, CLOCKS["time"][1]).drop_nulls("when").sort("when")
    windows = [w for w in every_window(Field("when", Column("time"))) if not w.fixed]
    whole = with_windows(table_of(frame), windows)
    for day in frame["when"].dt.date().unique().gather_every(10):
        so_far = with_windows(table_of(frame.filter(pl.col("when").dt.date() <= day)), windows)
        for window in windows:
            assert so_far.cells[window.name].equals(whole.cells[window.name][: so_far.height])


def test_a_window_holds_both_its_ends_and_all_ties():
    frame = {"when": [0.0, 60, 60, 61, 121.000001]}
    assert values_of(frame, Window(Statistic.COUNT, None, None, SECONDS, MINUTE)) == [1, 3, 3, 3, 1]
    gaps = values_of(frame, Window(Statistic.SINCE_PREVIOUS, None, None, SECONDS))
    assert gaps == [None, 60, 0, 1, 60.000001]


def test_a_row_that_fails_the_filter_counts_those_that_pass():
    frame = {"when": [0, 1, 2, 3, 99, 4], "key": [*"aaaaab"], "event": [*"nyynnn"]}
    failed = (Condition("event", "in", ["y"]),)
    window = Window(Statistic.COUNT, None, KEY, SECONDS, MINUTE, where=failed)
    assert values_of(frame, window) == [0, 1, 2, 2, 0, 0]
    assert window.name == "count(where event = y, per key, 1m)"
    assert [field.name for field in fields_read(on_window(window, ">", 1))] == [*frame][::-1]


def test_a_filter_prints_as_a_rule_does():
    low = (Condition("amount", ">", 1), Condition("amount", "<=", 5))
    window = Window(Statistic.DISTINCT, PORT, None, SECONDS, MINUTE, where=low)
    assert window.name == "distinct(port where 1 < amount <= 5, 1m)"


def test_only_counts_take_a_filter_and_it_cannot_look_back():
    with pytest.raises(InputError, match="only count and distinct"):
        Window(Statistic.MEAN, AMOUNT, KEY, SECONDS, MINUTE, where=FILTERS[1])
    burst = on_window(Window(Statistic.COUNT, None, KEY, SECONDS, MINUTE), ">", 1)
    with pytest.raises(InputError, match="own columns"):
        Window(Statistic.COUNT, None, KEY, SECONDS, MINUTE, where=(burst,))


def test_a_huge_value_leaves_later_means_exact():
    frame = {"when": [0, 100, 101, 200], "amount": [1e12, 0.1, 0.2, 100.1]}
    window = Window(Statistic.MEAN, AMOUNT, None, SECONDS, MINUTE)
    assert values_of(frame, window) == [1e12, 0.1, 0.15, 100.1]


@pytest.mark.parametrize("rows", [0, 1, 3])
def test_rows_with_no_key_or_no_time_have_missing_values(rows):
    frame = awkward_rows(0, CLOCKS["time"][1]).head(rows)
    windows = [w for w in every_window(Field("when", Column("time"))) if w.per]
    for name in ("when", "key"):
        emptied = frame.with_columns(pl.lit(None, dtype=pl.Float64).alias(name))
        table = with_windows(table_of(emptied), windows)
        assert all(table.cells[window.name].to_list() == [None] * rows for window in windows)


def test_one_window_may_hold_every_row():
    rows = 200_000
    frame = {"when": np.arange(rows) / rows, "port": np.arange(rows) // 2 + 1}
    window = Window(Statistic.DISTINCT, PORT, None, SECONDS, MINUTE)
    assert values_of(frame, window) == frame["port"].tolist()


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        ({"when": ["noon"], "amount": [1], "key": ["a"]}, "holds no times"),
        ({"when": [time(12)], "amount": [1], "key": ["a"]}, "only times of day"),
        ({"when": [1], "amount": ["much"], "key": ["a"]}, "must hold numbers"),
        ({"when": [1], "amount": [1], "key": [["a"]]}, "one value in each row"),
        ({"when": [1], "amount": [1]}, "key"),
    ],
)
def test_unusable_columns_get_a_clear_error(frame, message):
    with pytest.raises(InputError, match=message):
        values_of(frame, Window(Statistic.MEAN, AMOUNT, KEY, SECONDS, MINUTE))


def test_one_name_cannot_stand_for_two_columns():
    frame = {"when": [0, 1], "logged": [datetime(2024, 1, 1), datetime(2024, 1, 2)]}
    clocks = (SECONDS, Field("logged", Column("time")))
    with pytest.raises(InputError, match="in two ways"):
        with_windows(
            table_of(frame), [Window(Statistic.COUNT, None, None, c, MINUTE) for c in clocks]
        )
