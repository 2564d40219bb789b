import pickle
from datetime import UTC, datetime

import polars as pl
import pytest
from derive.fields.layouts import LAYOUTS, table_of, written

from sapwood.base.errors import InputError
from sapwood.base.table import Column, Table, kind_of
from sapwood.derive.fields.extracting import with_fields
from sapwood.derive.fields.finding import find_fields
from sapwood.detect.expression import parse_flag

TIMES = pl.Series([datetime(2024, 3, 14, hour, tzinfo=UTC) for hour in (9, 10, 11)])
CELLS = {
    "line.status": pl.Series([200, 500, None]),
    "time": TIMES.dt.replace_time_zone(None),
    "in Prague": TIMES.dt.convert_time_zone("Europe/Prague"),
    "User": pl.Series(["ann", "it's", None]),
    "tags": pl.Series([["a"], [], None]),
}
COLUMNS = {
    name: Column(kind_of(cells.dtype), zone=getattr(cells.dtype, "time_zone", None))
    for name, cells in CELLS.items()
}
TABLE = Table(CELLS, COLUMNS, 3)


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("line.status >= 500", ["line.status"], [1]),
        ('not "line.status" >= 500 -- a missing status is no anomaly', ["line.status"], [0]),
        ("time between '2024-03-14 10:00' and '2024-03-14 10:30'", ["time"], [1]),
        ("\"in Prague\" <= '2024-03-14 10:00'", ["in Prague"], [0]),
        ("user = 'it''s' or hour(time) = 11 or USER = 'time'", ["User", "time"], [1, 2]),
        ("user.upper() = 'ANN' or line.status.abs() = 500", ["User", "line.status"], [0, 1]),
        ("line.status = any([1, 500]) or 'a' = any(tags)", ["line.status", "tags"], [0, 1]),
        ("len(list_filter(tags, lambda x: x = 'a')) > 0", ["tags"], [0]),
    ],
)
def test_a_flag_names_its_columns_and_holds_for_the_right_rows(text, names, rows):
    flag = pickle.loads(pickle.dumps(parse_flag(text, COLUMNS)))
    assert list(flag.names) == names
    assert flag.holds(TABLE).nonzero()[0].tolist() == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("status >= 500", "Did you mean 'line.status'"),
        ("user = ann", "single quotes"),
        ("user =", "no DuckDB expression"),
        ("", "no DuckDB expression"),
        ("user > 5", "'User' holds text"),
        ("line.status", "true or false"),
        ("1 = 1", "names no column"),
        ("user = 'a', user = 'b'", "one expression"),
        ("user = 'a'; select 1", "one expression"),
        ("user = 'a' from '{file}'", "one expression"),
        ("user = 'a' union select true", "one expression"),
        ("user = 'a'; copy (select 1) to '{file}'", "no DuckDB expression"),
        ("user in (select content from read_text('{file}'))", "a subquery"),
        ("user = any(select unnest(['a']) from '{file}')", "a subquery"),
        ("user = any([getenv('HOME')])", "getenv"),
        ("user.getenv() = 'a'", "getenv"),
        ("user = getenv('HOME')", "getenv"),
        ("user = current_setting('home_directory')", "current_setting"),
        ("line.status > avg(line.status)", "avg"),
        ("line.status > lag(line.status) over ()", "window"),
        ("line.status > 400 and random() < 0.5", "random"),
        ("time < now()", "now"),
        ("columns(*) is null", "COLUMNS"),
    ],
)
def test_a_bad_flag_is_refused_with_the_columns(text, cause, tmp_path):
    (file := tmp_path / "other.csv").write_text("ann")
    with pytest.raises(InputError, match=f"{cause}.*The columns are 'line.status', 'time'"):
        parse_flag(text.format(file=file), COLUMNS).holds(TABLE)
    assert file.read_text() == "ann"


def test_a_time_may_be_written_with_its_true_year_where_the_log_has_none():
    table = table_of(written(LAYOUTS["syslog 3164"][0]))
    table = with_fields(table, find_fields(table), [])
    flag = parse_flag("line.time between '2024-03-14 23:00' and '2024-03-15 01:00'", table.columns)
    assert flag.holds(table).nonzero()[0].tolist() == [2, 3]
