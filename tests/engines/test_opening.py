"""How folders and relations are opened, with no search."""

from datetime import date

import duckdb
import polars as pl
import pytest

from sapwood import InputError
from sapwood.base.options import resolve
from sapwood.base.source import Source
from sapwood.engines.loading import Loaded
from sapwood.engines.opening import open_population
from sapwood.prepare.request import Request
from sapwood.read.sheet import Sheet


def opened(data, **options):
    request = Request(resolve(options))
    return open_population(
        Loaded(data, Sheet({}), stays_outside=True), request.options, request.reader
    )


def cells(data, **options):
    table = opened(data, **options).population.glance()
    return {name: values.to_list() for name, values in table.cells.items()}


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_only_folders_below_the_given_one_are_partitions(tmp_path, ending):
    root = tmp_path / "x=1" / "rows"
    parts = ["day=2024-03-01/n=5/at=it%27s", "day=2024-03-02/n=__HIVE_DEFAULT_PARTITION__/at=b"]
    for at, part in enumerate(parts):
        (root / part).mkdir(parents=True)
        getattr(pl.DataFrame({"x": [7 + at]}), f"write_{ending}")(root / part / f"0.{ending}")
    assert cells(root) == {
        "x": [7, 8],
        "day": [date(2024, 3, 1), date(2024, 3, 2)],
        "n": [5, None],
        "at": ["it's", "b"],
    }


@pytest.mark.parametrize(
    ("marker", "name"),
    [("_delta_log/0.json", "Delta"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_tables_that_keep_deleted_rows_are_refused_by_name(tmp_path, marker, name):
    for file in (marker, "data/0.parquet"):
        (tmp_path / "table" / file).parent.mkdir(parents=True)
        pl.DataFrame({"x": [1]}).write_parquet(tmp_path / "table" / file)
    for folder in (tmp_path, tmp_path / "table", tmp_path / "table/data"):
        with pytest.raises(InputError, match=f"table is an? {name} table"):
            opened(folder)


def test_strays_and_an_index_in_a_folder(saved, tmp_path):
    for name in "ab":
        saved(",x,y\n" + "3,1,2\n" * 5 + ",x,y\n4,1,2\nTotal,6,12\n", f"{name}.csv")
    saved(",x,y\n", "c.csv")
    found = opened(tmp_path)
    assert found.row_numbers == ["column_1"]
    assert [dict(note.facts)["count"] for note in found.notes] == [2, 2]
    assert cells(tmp_path)["x"] == [1] * 12


def test_a_relation_with_lists_structs_and_a_column_declared_text():
    rows = duckdb.connect().sql("SELECT [80, 443] AS ports, 7 AS n")
    assert cells(rows, text="n") == {"ports": [[80, 443]], "n": ["7"]}
    frame = pl.DataFrame({"user": [{"name": "ann"}]})
    columns = opened(duckdb.connect().from_arrow(frame.to_arrow())).population.columns
    assert columns["user.name"].source == Source(path=("user", "name"))


def test_how_a_file_wrote_its_columns(saved):
    path = saved('a,b,B,t\n1.5, x,"1,5",2024-03-14T15:09+01:00\n2,y,2,2024-06-14T15:09+02:00\n')
    assert [column.source for column in opened(path).population.columns.values()] == [
        Source(delimited=True),
        Source(delimited=True, padded=True, namesake=True),
        Source(delimited=True, respelled=True, namesake=True),
        Source(delimited=True, offsets=(60, 120)),
    ]
