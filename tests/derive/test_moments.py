"""A date in one column and a time of day in another."""

from datetime import date, datetime, time

import duckdb
import numpy as np
import polars as pl
import pytest
from databases import LOADERS
from tables import texts

import sapwood
from sapwood.base.table import Column, Table
from sapwood.derive.moments import find_moment

pytestmark = pytest.mark.filterwarnings("ignore:The rules look back")


def payments():
    """Each of 15 cards makes 8 payments in ten minutes."""
    random, week = np.random.default_rng(0), 7 * 86_400
    sprees = random.integers(week, size=15).repeat(8) + random.integers(600, size=120)
    cards = np.r_[random.integers(200, size=3_000), np.arange(15).repeat(8)]
    columns = {
        "when": pl.from_epoch(pl.Series(1_750_000_000 + np.r_[random.choice(week, 3_000), sprees])),
        "card": [f"c{card}" for card in cards],
        "fraud": np.arange(3_120) >= 3_000,
    }
    return pl.DataFrame(columns).sort("when", "card").with_columns(at=pl.int_range(3_120))


def split(date_format="%F"):
    when = pl.col("when").dt
    return WHOLE.select(
        pl.exclude("when"), Date=when.strftime(date_format), Time=when.strftime("%T")
    )


WHOLE = payments()


@pytest.fixture(scope="module")
def rules():
    return sapwood.summarize(split(), "fraud")


def test_the_rules_and_their_rows_are_those_of_one_column(rules, tmp_path):
    whole = sapwood.summarize(WHOLE, "fraud")
    assert texts(rules) == texts(whole)
    assert rules[0].conditions[0].per == "card"
    rules.save(tmp_path / "rules.json")
    saved = sapwood.load(tmp_path / "rules.json")
    assert saved.predict(split()).tolist() == whole.predict(WHOLE).tolist()
    assert saved.apply(split()).drop(saved.apply(split()).columns[-2:]).equals(split())


def test_dates_are_read_in_their_own_spelling_in_later_files_and_in_the_history(tmp_path):
    rows = split("%d/%m/%Y")
    for name, part in {"all": rows, "before": rows[:2_000], "after": rows[2_000:]}.items():
        part.write_csv(tmp_path / f"{name}.csv")
    rules = sapwood.summarize(tmp_path / "all.csv", "fraud")
    later = rules.predict(tmp_path / "after.csv", history=tmp_path / "before.csv")
    assert later.tolist() == rules.predict(rows)[2_000:].tolist()
    assert later.sum() > 10


@pytest.mark.parametrize("dialect", LOADERS)
def test_sql_joins_them_too(rules, dialect, request):
    rows = LOADERS[dialect](split().select("at", pl.exclude("at")), request)(
        rules.to_sql(dialect, table="rows")
    )
    assert [row[-1] is not None for row in sorted(rows)] == rules.predict(split()).tolist()


def test_in_duckdb_with_its_own_types(rules, tmp_path):
    split().write_csv(tmp_path / "rows.csv")
    found = sapwood.summarize(relation := duckdb.read_csv(tmp_path / "rows.csv"), "fraud")
    assert texts(found) == texts(rules)
    marked = pl.DataFrame(found.apply(relation)).sort("at")
    assert marked.columns[:-2] == split().columns
    assert marked["rule"].is_not_null().to_list() == rules.predict(split()).tolist()


def test_new_rows_that_lack_a_part_are_refused(rules):
    with pytest.raises(sapwood.InputError, match="Time"):
        rules.predict(split().drop("Time"))


DAY, NOON = date(2025, 1, 2), time(12)


@pytest.mark.parametrize(
    ("row", "joined"),
    [
        ({"day": datetime(2025, 1, 2), "at": NOON}, ["day at"]),
        ({"day": DAY, "at": NOON, "sent": datetime(2025, 1, 2, 9)}, []),
        ({"day": DAY, "opens": NOON, "closes": NOON}, []),
        ({"birth_date": DAY, "tx_date": DAY, "tx_time": NOON}, ["tx_date tx_time"]),
    ],
)
def test_which_columns_are_joined(row, joined):
    cells = {name: pl.Series([value]) for name, value in row.items()}
    assert list(find_moment(Table(cells, dict.fromkeys(row, Column("time")), 1))) == joined


@pytest.mark.parametrize(
    ("flag", "hidden"),
    [
        ("Date = '2025-06-18'", {"Date", "Date Time"}),
        (
            "\"Date Time\" between '2025-06-18 10:00' and '2025-06-18 14:00'",
            {"Date", "Time", "Date Time"},
        ),
    ],
)
def test_a_flag_does_not_leak_back_through_the_other_form(flag, hidden):
    kinds = sapwood.explain(split().drop("at"), flag=flag).kinds
    assert {name for name, kind in kinds.items() if kind == "flag"} == hidden
